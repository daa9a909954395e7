package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/tuning"
	"skerry/launch/cgroup"
	"skerry/launch/identity"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/spawn"
	"skerry/launch/supervisor/shm"
	"skerry/topology"
)

// defaultStuckAfter allows for a process that has much memory to free, which takes seconds.
const defaultStuckAfter = 10 * time.Second

// Options is what a supervisor gets from the binary's main function.
type Options struct {
	Relay Relay
	// StuckAfter is how long a killed process may live, or a file system take, before that is reported.
	// Zero means ten seconds.
	StuckAfter time.Duration
}

// Relay serves a daemon of the first release, which knows of only one supervisor, on behalf of all of them.
// It is launch.Relay, which is built on the daemon's client and is explained there.
type Relay interface {
	// Wants reports whether a command connection has to go to Serve.
	Wants(self protocol.Startup, greeting protocol.Greeting) bool
	Serve(self protocol.Startup, conn net.Conn) error
	// Attach takes a connection to a step that this supervisor does not have.
	Attach(conn net.Conn, greeting protocol.Greeting) error
	// Needed reports whether the supervisor has to stay although it is idle.
	Needed(self protocol.Startup, hasRuns bool) bool
}

// Main is the supervisor's main function. It takes the arguments after argv[0], and returns the exit status.
func Main(args []string, options Options) int {
	if err := supervise(args, options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func supervise(args []string, options Options) error {
	self, ok := protocol.ReadStartup(args)
	socket := os.NewFile(protocol.ListenerFD, protocol.FixedSocketName)
	listener, err := net.FileListener(socket)
	if !ok || err != nil {
		return errors.New(protocol.SupervisorName + " is started by `skerry serve`, not by hand")
	}
	unix.CloseOnExec(protocol.LockFD)
	if err := socket.Close(); err != nil { // The listener has a copy.
		return err
	}
	if err := prepareProcess(); err != nil {
		return err
	}
	s := newSupervisor(self, options)
	defer s.shutDown()
	go tuning.Run(s.shuttingDown)
	if err := s.stopPredecessors(); err != nil {
		return err
	}
	s.journal, err = journal.NewStore(self.Dir).Open(self.Slot.JournalName(), s.log)
	if err != nil {
		return err
	}
	treeOptions := cgroup.Options{Root: identity.Privileged(), YieldCPU: self.YieldCPU}
	s.tree = cgroup.Open(self.Slot.TreeName(self.Cluster, self.Node), treeOptions)
	s.recoverRuns()

	go s.acceptConnections(listener)
	s.awaitIdle()

	s.journal.Close()
	errListener := listener.Close()
	errTree := s.tree.Close()
	// A thread that waits for a hung mount may keep this process from ever going, so the lock is freed here.
	return errors.Join(errListener, errTree, unix.Close(protocol.LockFD))
}

// newSupervisor leaves the journal and the cgroup tree to its caller.
func newSupervisor(self protocol.Startup, options Options) *supervisor {
	isolationErr := spawn.Isolate() // This has to come before any other file is opened.
	handler := slog.NewTextHandler(newLogFile(os.Stderr, self.Dir), &slog.HandlerOptions{Level: self.LogLevel})
	log := slog.New(handler)
	slog.SetDefault(log) // The relay and package cgroup write to the default logger.
	s := &supervisor{
		self:         self,
		log:          log,
		stuckAfter:   cmp.Or(options.StuckAfter, defaultStuckAfter),
		relay:        options.Relay,
		isolationErr: isolationErr,
		shmWatcher:   shm.NewWatcher(),
		victims:      cgroup.OpenOOMLog(),
		machineGPUs:  sync.OnceValue(func() []topology.GPU { return topology.DetectGPUs().AllGPUs() }),
		registry:     newRegistry(),
		activity:     newActivity(),
	}
	s.shuttingDown, s.shutDown = signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	signal.Ignore(unix.SIGHUP)
	return s
}

// prepareProcess sets what tasks inherit, and makes their orphans this process's children.
func prepareProcess() error {
	identity.InitUmask()
	nameThreads()
	if err := resetOOMScore(); err != nil {
		return err
	}
	if err := raiseLockedMemory(); err != nil {
		return err
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// nameThreads is for ps, which would say "exe", and for a later supervisor that looks for its predecessors.
func nameThreads() {
	paths, _ := filepath.Glob("/proc/self/task/*/comm") // The pattern is well formed.
	for _, path := range paths {
		_ = os.WriteFile(path, []byte(protocol.SupervisorName), 0) // The thread may have exited.
	}
}

// resetOOMScore keeps a daemon that the kernel's OOM killer spares from passing that on to jobs.
func resetOOMScore() error {
	const path = "/proc/self/oom_score_adj"
	if adjustment, _ := os.ReadFile(path); !strings.HasPrefix(string(adjustment), "-") {
		return nil
	}
	return os.WriteFile(path, []byte("0"), 0)
}

// raiseLockedMemory goes as high as this process may, since InfiniBand locks its buffers in memory.
func raiseLockedMemory() error {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		return nil
	}
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	limit.Cur = limit.Max
	return os.NewSyscallError("setrlimit", unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit))
}
