package gpuwatch

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"skerry/launch/contract"
	"skerry/topology"
)

// These are the times between two readings.
const (
	whileHeld    = 2 * time.Second  // It bounds how long a job can be over its share.
	whileFree    = 5 * time.Second  // Only outsiders and faults are news then.
	withoutGPUs  = 30 * time.Second // A driver may be loaded at any time.
	tickInterval = time.Second / 2
)

// observeTimeout keeps a stuck supervisor from stopping the readings.
const observeTimeout = 2 * time.Second

// Node is the daemon as the watcher needs it. Only Observe may block.
type Node interface {
	// Offered lists the cards that the node's settings offer. It is empty until they are known.
	Offered() []topology.GPU
	HasGPUJobs() bool
	// Observe is launch.Client.ObserveGPUs.
	Observe(context.Context, []contract.GPUReading) (contract.GPUOwners, error)
	// SetMachine is called when the description of the machine has changed.
	SetMachine(topology.Machine)
	SetStatuses([]contract.GPUStatus)
	// FirstRead is called once, when every source has answered and SetMachine has had the result.
	FirstRead()
}

// watcher is used by one goroutine.
type watcher struct {
	node   Node
	userOf findUser

	kernel, nvidia, amd *source
	answers             chan answer
	firstReadDone       bool

	detected  topology.Machine // It is what the kernel lists.
	described topology.Machine // It is what the node was last told.
	abilities abilities
	// statuses and histories have only cards that are offered.
	statuses  map[topology.GPUID]contract.GPUStatus
	histories map[topology.GPUID]*cardHistory
}

// Run watches until ctx ends. The machine is as it was detected, and as the node describes it so far.
func Run(ctx context.Context, node Node, machine topology.Machine) {
	root := os.DirFS("/")
	w := newWatcher(node, machine, userOfProcess)
	w.kernel.read = func(context.Context, []topology.GPU) report { return readKernel(root, topology.DetectGPUs) }
	w.amd.read = func(_ context.Context, gpus []topology.GPU) report { return readAMD(root, gpus) }
	w.nvidia.read = (&nvidiaReader{run: runNVIDIATool}).read
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(w.tick(ctx, time.Now()))
		case answered := <-w.answers:
			w.take(ctx, time.Now(), answered)
		}
	}
}

func newWatcher(node Node, machine topology.Machine, userOf findUser) *watcher {
	return &watcher{
		node:      node,
		userOf:    userOf,
		kernel:    &source{name: "the kernel's list of GPUs"},
		nvidia:    &source{name: nvidiaTool, vendor: topology.NVIDIA},
		amd:       &source{name: "AMD's driver", vendor: topology.AMD},
		answers:   make(chan answer),
		detected:  machine,
		described: machine,
		abilities: abilities{},
		statuses:  map[topology.GPUID]contract.GPUStatus{},
		histories: map[topology.GPUID]*cardHistory{},
	}
}

func (w *watcher) sources() []*source { return []*source{w.kernel, w.nvidia, w.amd} }

// tick begins the reads that are due, and returns the time until the next tick.
func (w *watcher) tick(ctx context.Context, now time.Time) time.Duration {
	hasGPUs := len(w.described.AllGPUs()) > 0 || len(w.node.Offered()) > 0
	interval := withoutGPUs
	if hasGPUs {
		interval = whileFree
	}
	if hasGPUs && w.node.HasGPUJobs() {
		interval = whileHeld
	}
	for _, s := range w.sources() {
		if s.checkTimeout(now) {
			w.updateStatuses(ctx, s)
		}
		if s.isDue(now, interval) && w.isWanted(s) {
			s.begin(ctx, now, cardsOf(w.detected, s.vendor), w.answers)
		}
	}
	if !hasGPUs {
		return whileHeld
	}
	return tickInterval
}

// isWanted reports whether a source may have anything to say. Each is tried once in any case. Where there is no card,
// every run of nvidia-smi would try to load its driver, and fill the kernel's log.
func (w *watcher) isWanted(s *source) bool {
	return s == w.kernel || !s.answered || len(cardsOf(w.described, s.vendor)) > 0
}

// take acts on a source's report.
func (w *watcher) take(ctx context.Context, now time.Time, answered answer) {
	s := answered.from
	s.ended = now
	s.answered = true
	s.latest = answered.report
	if found := s.latest.machine; found != nil {
		w.detected.GPUs = found.GPUs
		w.detected.Withheld = found.Withheld
	} else {
		w.abilities.learn(&s.latest)
	}
	w.updateMachine()
	w.updateStatuses(ctx, s)
	if !w.firstReadDone && w.kernel.answered && w.nvidia.answered && w.amd.answered {
		w.firstReadDone = true
		w.node.FirstRead()
	}
}

func (w *watcher) updateMachine() {
	byVendor := map[string]*report{topology.NVIDIA: &w.nvidia.latest, topology.AMD: &w.amd.latest}
	machine := describe(w.detected, byVendor, w.abilities).Recalling(w.described)
	if !slices.Equal(machine.GPUs, w.described.GPUs) || !slices.Equal(machine.Withheld, w.described.Withheld) {
		w.described = machine
		w.node.SetMachine(machine)
	}
}

// updateStatuses renews the status of the offered cards that a source reads, and passes on that of all.
func (w *watcher) updateStatuses(ctx context.Context, s *source) {
	offered := w.node.Offered()
	if len(offered) == 0 && len(w.statuses) == 0 {
		return
	}
	statuses := map[topology.GPUID]contract.GPUStatus{}
	histories := map[topology.GPUID]*cardHistory{}
	var readings []contract.GPUReading
	for index, gpu := range offered {
		id := topology.IdentifyGPU(offered, index)
		histories[id] = cmp.Or(w.histories[id], &cardHistory{})
		status, reading := w.read(id, gpu, s)
		statuses[id] = status
		if reading != nil {
			readings = append(readings, *reading)
		}
	}
	w.statuses = statuses
	w.histories = histories
	w.observe(ctx, readings)

	var list []contract.GPUStatus
	for index := range offered {
		list = append(list, w.statuses[topology.IdentifyGPU(offered, index)])
	}
	w.node.SetStatuses(list)
}

// read returns a card's status as far as that needs no supervisor, and its reading if the source has a new one.
// A pretend card is read along with the kernel's lists, and is always empty.
func (w *watcher) read(id topology.GPUID, gpu topology.GPU, s *source) (contract.GPUStatus, *contract.GPUReading) {
	status := contract.GPUStatus{Card: id}
	if lost := w.kernel.latest.find(gpu); lost != nil {
		status.Fault = lost.fault
		return status, nil
	}
	if gpu.Pretend && s == w.kernel {
		return status, &contract.GPUReading{Card: id, Load: new(0)}
	}
	if s == w.kernel || s.vendor != gpu.Vendor {
		status = w.statuses[id]
		status.Card = id
		return status, nil
	}
	c := s.latest.find(gpu)
	switch {
	case s.latest.absent:
		status.Unread = nvidiaTool + " is not on the daemon's PATH"
	case c == nil:
		status.Unread = cmp.Or(s.latest.failure, s.name+" does not list it")
	case c.fault != "":
		status.Fault = c.fault
	default:
		status.Unread = c.unlisted
		return status, new(newReading(id, c, w.userOf))
	}
	return status, nil
}

// observe shows readings to the supervisors, and completes the statuses of their cards.
func (w *watcher) observe(ctx context.Context, readings []contract.GPUReading) {
	if len(readings) == 0 {
		return
	}
	var owners contract.GPUOwners
	var err error
	hasProcesses := slices.ContainsFunc(readings, func(r contract.GPUReading) bool { return len(r.Processes) > 0 })
	if hasProcesses || w.node.HasGPUJobs() {
		ctx, cancel := context.WithTimeout(ctx, observeTimeout)
		defer cancel()
		owners, err = w.node.Observe(ctx, readings)
	}
	for i := range readings {
		id := readings[i].Card
		status := w.histories[id].status(&readings[i], owners, err == nil)
		status.Unread = cmp.Or(w.statuses[id].Unread, status.Unread)
		w.statuses[id] = status
	}
}
