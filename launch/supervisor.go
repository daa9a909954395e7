package launch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"skerry/internal/tuning"
	"skerry/internal/wake"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
	"skerry/topology"
)

// SupervisorName is the argv[0] under which the binary must call Supervise.
const SupervisorName = "skerry-supervisor"

// The descriptors that a supervisor is started with.
const (
	lockFD = 3 + iota
	listenerFD
)

// supervisor is the parent of every task on the node.
type supervisor struct {
	dir           directory
	slot          slot
	cluster, node string
	log           *slog.Logger
	journal       *journal
	tree          *cgroup.Tree
	victims       *cgroup.Victims
	gpus          func() []topology.GPU // All that the machine has, offered or not.
	shuttingDown  context.Context
	shutDown      context.CancelFunc
	changed       chan struct{}  // Has a token when it may be time to exit.
	turn          sync.Mutex     // Held by the session that is being served.
	notIsolated   error          // Why new processes get a copy of every open file.
	segmentMakers *segmentMakers // Nil where the kernel does not tell.
	relay         relay
	watchdog      watchdog

	mu       sync.Mutex
	runs     map[job.Run]*run // Nil for a run on record that an earlier supervisor started.
	streams  map[stepKey]*stepio.Step
	cgroups  map[string]bool // Names in use.
	work     int             // Runs, drains and clean-ups under way.
	sessions int
	awaited  bool // The daemon that started it has yet to call.
	exiting  bool
	reports  *queue[report] // Of the session, if there is one.
}

// Supervise is the supervisor's main function. It takes the arguments after argv[0].
func Supervise(args []string) int {
	if err := supervise(args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func supervise(args []string) error {
	socket := os.NewFile(listenerFD, socketName)
	listener, err := net.FileListener(socket)
	number, errSlot := strconv.Atoi(os.Getenv(slotVariable))
	if len(args) != 3 || err != nil || errSlot != nil {
		return errors.New(SupervisorName + " is started by `skerry serve`, not by hand")
	}
	unix.CloseOnExec(lockFD)
	if err := errors.Join(socket.Close(), prepareProcess()); err != nil {
		return err
	}
	notIsolated := spawn.Isolate()
	s := &supervisor{
		dir: directory(args[0]), slot: slot(number), notIsolated: notIsolated, segmentMakers: watchSegmentMakers(),
		cluster: args[1], node: args[2], log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: logLevel()})),
		victims: cgroup.WatchVictims(), gpus: sync.OnceValue(topology.DetectGPUs), changed: make(chan struct{}, 1),
		runs: map[job.Run]*run{}, streams: map[stepKey]*stepio.Step{}, cgroups: map[string]bool{}, awaited: true,
	}
	s.shuttingDown, s.shutDown = signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	defer s.shutDown()
	signal.Ignore(unix.SIGHUP)
	go tuning.Keep(s.shuttingDown)
	if err := dismissPredecessors(args, s.log); err != nil {
		return err
	}
	s.journal, err = openJournal(s.dir, s.slot.journal(), s.log)
	if err != nil {
		return err
	}
	s.tree = cgroup.Open(s.slot.tree(s.name()), privileged())
	s.recoverRuns()
	go s.accept(listener)
	s.awaitIdle()
	s.journal.close()
	// A thread that waits for a hung mount may keep this process, and its lock, from ever going.
	return errors.Join(listener.Close(), s.tree.Close(), unix.Close(lockFD))
}

// prepareProcess sets what tasks inherit, and what makes their orphans this process's children.
func prepareProcess() error {
	unix.Umask(0o022)
	if !hasThreadUmask() {
		unix.Umask(0) // Each user's is then taken off the modes that are asked for.
	}
	threads, _ := filepath.Glob("/proc/self/task/*/comm") // The pattern is well formed.
	for _, name := range threads {
		_ = os.WriteFile(name, []byte(SupervisorName), 0) // Only for ps, which would say "exe".
	}
	// A daemon that is spared by the kernel's OOM killer must not pass that on to jobs.
	if adjust, _ := os.ReadFile("/proc/self/oom_score_adj"); strings.HasPrefix(string(adjust), "-") {
		if err := os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0); err != nil {
			return err
		}
	}
	// InfiniBand locks its buffers in memory.
	if limit := (unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}); unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		limit.Max = hardLimits()[unix.RLIMIT_MEMLOCK]
		limit.Cur = limit.Max
		if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
			return os.NewSyscallError("setrlimit", err)
		}
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

const namePrefix = "skerry."

// nodeName starts every path that the node makes outside its own directory.
func nodeName(cluster, node string) string {
	return strings.ReplaceAll(namePrefix+cluster+"."+node, "/", "_")
}

func (s *supervisor) name() string { return nodeName(s.cluster, s.node) }

// awaitIdle returns when there is no work, and no daemon that could bring any.
func (s *supervisor) awaitIdle() {
	unclaimed := time.After(patience)
	shutdown := s.shuttingDown.Done()
	var lookAgain <-chan time.Time
	for {
		select {
		case <-s.changed:
		case <-lookAgain:
		case <-unclaimed:
			s.update(func() { s.awaited = false })
		case <-shutdown:
			shutdown = nil
			for _, r := range s.liveRuns() {
				r.kill(s.shutdownCause())
			}
		}
		stopping := shutdown == nil
		idle := func() bool { return s.work == 0 && (stopping || s.sessions == 0 && !s.awaited) }
		s.mu.Lock()
		mayExit := idle()
		s.mu.Unlock()
		if !mayExit {
			continue
		}
		if !stopping && s.neededAsRelay() {
			lookAgain = time.After(time.Second)
			continue
		}
		s.mu.Lock()
		s.exiting = idle()
		exiting := s.exiting
		s.mu.Unlock()
		if exiting {
			return
		}
	}
}

func (s *supervisor) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.work == 0 {
		wake.Nudge(s.changed)
	}
}

// background runs something that the supervisor must not exit during.
func (s *supervisor) background(f func()) {
	s.update(func() { s.work++ })
	go func() {
		f()
		s.update(func() { s.work-- })
	}()
}

func (s *supervisor) liveRuns() (live []*run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if r != nil {
			live = append(live, r)
		}
	}
	return live
}

// claimCgroup gives a run the name job_ID, unless something that has yet to die holds it.
func (s *supervisor) claimCgroup(id job.ID) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := fmt.Sprintf("job_%d", id)
	for n := 2; s.cgroups[name]; n++ {
		name = fmt.Sprintf("job_%d.%d", id, n)
	}
	s.cgroups[name] = true
	return name
}

// emit records an event and then reports it. A result that the disk refuses is
// still reported: a crash can then only turn it into a loss.
func (s *supervisor) emit(e contract.Event, hurry bool) {
	s.journal.add(entry{Run: e.Run, Event: &e}, hurry, func(error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.reports != nil {
			s.reports.put(report{Event: &e})
		}
	})
}
