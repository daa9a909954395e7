package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/launch"
	"skerry/launch/container"
	"skerry/launch/contract"
	"skerry/node/gpuwatch"
	"skerry/node/protocol"
	"skerry/node/shmwatch"
	"skerry/node/state"
)

const (
	// refusalTimeout is how long the leader may refuse this node before the daemon gives up. A node that was wiped
	// is refused for a shorter time, until its former self has been silent for long enough.
	refusalTimeout = 15 * time.Second
	// busyTick is the time between ticks while anything runs. An idle node wakes only for its heartbeat.
	busyTick = 250 * time.Millisecond
)

// Config is what an Agent works with.
type Config struct {
	// Joined describes this node to the leader.
	Joined state.Joined
	// Runner is the supervisor's client, and Held is the runs that the supervisor had on record when it was opened.
	Runner *launch.Client
	Held   []contract.RecordedRun
	// Launcher gets the commands for the supervisor. It is Runner, or passes them on to that.
	Launcher Launcher
	// Client is the connection to the leader's hub.
	Client *bus.Client
	// Socket is passed on to jobs unless it is the default, so that their commands reach this daemon.
	Socket string
	// Digest returns the digest of the settings in this node's config file.
	Digest func() string
	// Address returns the address that other nodes use now, which takes the place of the one in Joined.
	Address func() string
	// Problems returns what is wrong with the node just now. It must not block.
	Problems func() []contract.Problem
	// Now is the wall clock, which heartbeats carry.
	Now func() time.Time
	// Dir is the data directory. The node takes no work while that is full.
	Dir string
	// ShmDir is where files hold memory outside jobs. If it is empty, none is counted.
	ShmDir string
	Log    *slog.Logger
}

// Agent runs a Core against the real supervisor and the leader's hub.
type Agent struct {
	config   Config
	workers  sync.WaitGroup // Run waits for these.
	settings atomic.Pointer[protocol.NodeSettings]
	shm      *shmwatch.Watcher // Its lock comes after mu.
	// reconfigured wakes the health check, and becameBusy wakes Run.
	reconfigured chan struct{}
	becameBusy   chan struct{}
	gpusRead     chan struct{} // It gets a token when the node's GPUs have first been read.
	runtimeTried chan struct{} // It gets a token when the node's container runtime has been tried.

	// mu guards the rest.
	mu       sync.Mutex
	ctx      context.Context
	core     *Core
	stopped  bool
	idle     bool          // The next tick is a whole heartbeat away.
	assigned chan struct{} // If this is not nil, it is closed after the next assignments.
	cpuTime  []protocol.CPUTime
	gpus     []contract.GPUStatus
	// runtimeProblems says why the container runtime does not work, if the node has such a one.
	runtimeProblems []contract.Problem
	// forgotten is the latest runs that the core has dropped, since srun may still come for their output.
	forgotten []forgottenRun
}

// New makes an agent that does nothing until Run, and that works until ctx ends.
func New(ctx context.Context, config Config) *Agent {
	a := &Agent{
		config:       config,
		ctx:          ctx,
		shm:          shmwatch.New(config.ShmDir),
		reconfigured: make(chan struct{}, 1),
		becameBusy:   make(chan struct{}, 1),
		gpusRead:     make(chan struct{}, 1),
		runtimeTried: make(chan struct{}, 1),
	}
	hello := protocol.Hello{Joined: config.Joined, Unenforced: config.Runner.Unenforced()}
	// Until the runtime has been tried it is taken to work, so that a restart refuses no job and fails no step.
	runtime := container.FindRuntime()
	hello.RunsContainers = runtime != ""
	config.Runner.SetContainerRuntime(runtime)
	a.core = NewCore(driver{Launcher: config.Launcher, agent: a}, hello, config.Held)
	return a
}

// Setup is the node's committed settings, or nil until it has first reached a leader.
func (a *Agent) Setup() *protocol.NodeSettings { return a.settings.Load() }

// Run works until the agent's context ends, or the leader has refused the node for refusalTimeout.
func (a *Agent) Run() error {
	a.mu.Lock()
	ctx, cancel := context.WithCancel(a.ctx)
	a.ctx = ctx
	a.mu.Unlock()
	defer a.stop(cancel)

	subject := protocol.AssignmentsSubject(a.config.Joined.Name)
	if err := a.config.Client.Subscribe(subject, a.onAssignments); err != nil {
		return err
	}
	a.workers.Go(func() { a.watchHealth(ctx) })
	a.workers.Go(func() { a.meterCPUTime(ctx) })
	a.workers.Go(func() { a.watchContainerRuntime(ctx) })
	a.workers.Go(func() { gpuwatch.Run(ctx, gpuNode{a}, a.config.Joined.Machine) })
	a.workers.Go(func() { a.shm.Run(ctx, shmNode{a}) })
	return a.loop(ctx)
}

func (a *Agent) stop(cancel context.CancelFunc) {
	cancel()
	a.mu.Lock()
	a.stopped = true
	a.mu.Unlock()
	a.workers.Wait()
}

// loop feeds the core with new connections, the supervisor's events and ticks.
func (a *Agent) loop(ctx context.Context) error {
	connects := a.config.Client.Connects()
	events := a.config.Runner.Events()
	timer := time.NewTimer(busyTick)
	lastAccepted := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-connects:
			a.update(a.core.Connected)
		case event := <-events:
			a.update(func(now time.Duration) { a.takeEvents(now, event, events) })
		case <-a.becameBusy:
			timer.Reset(busyTick)
		case <-timer.C:
			next, refusal := a.tick()
			timer.Reset(next)
			if refusal == "" {
				lastAccepted = time.Now()
			} else if time.Since(lastAccepted) > refusalTimeout {
				return errors.New("the cluster refuses this node: " + refusal)
			}
		}
	}
}

// tick returns the time until the next one, and why the leader refuses this node, if it does.
func (a *Agent) tick() (next time.Duration, refusal string) {
	next = busyTick
	a.update(func(now time.Duration) {
		a.core.Tick(now)
		refusal = a.core.Refused()
		a.idle = !a.core.Busy()
		if a.idle {
			a.core.sendHeartbeat(now)
			next = protocol.HeartbeatEvery
		}
	})
	return next, refusal
}

// takeEvents gives the core one event and all others that are ready, so that they share a report.
func (a *Agent) takeEvents(now time.Duration, first contract.Event, more <-chan contract.Event) {
	a.takeEvent(now, first)
	for {
		select {
		case event, open := <-more:
			if !open {
				return
			}
			a.takeEvent(now, event)
		default:
			return
		}
	}
}

// update calls change with the lock held, and then sends the report that it has led to.
func (a *Agent) update(change func(now time.Duration)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	now := contract.BootClock()
	a.core.setAddress(now, a.config.Address())
	change(now)
	a.core.Flush(now)
	if a.idle && a.core.Busy() {
		a.idle = false
		wake.Nudge(a.becameBusy)
	}
}

func (a *Agent) onAssignments(data []byte, _ func([]byte)) {
	message := new(protocol.Assignments)
	if err := wire.Unmarshal(data, message); err != nil {
		a.config.Log.Error("the leader's assignments cannot be read", "error", err)
		return
	}
	a.update(func(now time.Duration) {
		a.core.Assign(now, message)
		if a.assigned != nil {
			close(a.assigned)
			a.assigned = nil
		}
	})
}

// nextAssignments returns a channel that is closed once the leader's next message has been handled. It needs the lock.
func (a *Agent) nextAssignments() <-chan struct{} {
	if a.assigned == nil {
		a.assigned = make(chan struct{})
	}
	return a.assigned
}
