// Package manager is the process that keeps a sandbox: it starts the daemons, answers the control socket, and cleans
// up. [Start] and [Stop] are the other side of it.
//
// The manager stops when it is asked to or gets a signal, when the sandbox's files are gone, and when the parent in its
// record has ended.
//
// These must always hold:
//
//   - The manager is a subreaper, so every process of every job stays beneath it, whatever dies in between.
//   - Only two kinds of process ever get a signal: those beneath the manager, and those that run the sandbox's own
//     executable.
package manager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
	"skerry/internal/wake"
	"skerry/node/api"
	"skerry/node/socket"
)

const (
	// startTimeout bounds the wait for nodes to join.
	startTimeout = time.Minute
	// watchInterval is how often the manager looks for its files and its parent.
	watchInterval = 100 * time.Millisecond
)

type manager struct {
	home    home.Home
	record  *home.Record
	log     *slog.Logger
	daemons *daemons
	// powerMu is held during a crash or a boot. It comes before the lock of daemons.
	powerMu sync.Mutex

	// stop has the manager clean up and exit, and keepLogs is set before that.
	stop     context.CancelCauseFunc
	keepLogs atomic.Bool
}

// Run is the manager stage. Its working directory is the sandbox's private one.
func Run(ctx context.Context, h home.Home) error {
	closeInherited()
	record, err := h.ReadRecord()
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	ctx, stopCatching := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stopCatching()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	m := &manager{
		home:    h,
		record:  record,
		log:     slog.New(slog.NewTextHandler(os.Stderr, nil)),
		daemons: newDaemons(h, record),
		stop:    stop,
	}
	var workers sync.WaitGroup
	workers.Go(func() { m.watch(ctx) })
	errStart := m.start(ctx, &workers)
	if err := errors.Join(errStart, reportOutcome(errStart)); err != nil {
		stop(err)
	}
	<-ctx.Done()
	m.log.Info("stopping", "why", context.Cause(ctx))
	_ = os.Remove(home.ControlSocket) // A command then fails at once, and does not wait for a restart.
	workers.Wait()
	return m.cleanUp()
}

// watch stops the manager when nobody is left who could.
func (m *manager) watch(ctx context.Context) {
	for wake.After(ctx, watchInterval) {
		if m.home.IsGone() {
			m.stop(errors.New("the sandbox's directory is gone"))
		}
		if parent := m.record.Parent; parent != nil && !isAlive(*parent) {
			m.stop(errors.New("the command that started the sandbox is gone"))
		}
	}
}

// start returns once every node takes jobs, and the control socket is served.
func (m *manager) start(ctx context.Context, workers *sync.WaitGroup) error {
	names := m.record.NodeNames()
	if m.record.Isolated {
		if err := m.replaceMachineFiles(); err != nil {
			return err
		}
	}
	if err := m.startDaemons(names, stage.Daemon); err != nil {
		return err
	}
	if err := m.awaitNodes(ctx, names); err != nil {
		return err
	}
	control, err := socket.Listen(home.ControlSocket, m.log)
	if err != nil {
		return err
	}
	workers.Go(func() { control.Serve(ctx, m.handle) })
	return nil
}

// awaitNodes returns when all of these nodes take jobs. It fails as soon as the daemon of one of them exits.
func (m *manager) awaitNodes(ctx context.Context, names []string) error {
	tooLate := fmt.Errorf("the sandbox's nodes did not come up in %s", startTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, tooLate)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { // It ends with ctx.
		for wake.After(ctx, watchInterval) {
			if err := m.daemons.checkRunning(names); err != nil {
				fail(err)
			}
		}
	}()
	for {
		view, err := api.Cluster.Do(ctx, m.anyClient(), api.None{})
		if err != nil {
			return err
		}
		isOther := func(n api.Node) bool { return !slices.Contains(names, n.Name) || n.Silent }
		if len(slices.DeleteFunc(view.Nodes, isOther)) == len(names) {
			return nil
		}
		time.Sleep(2 * pollInterval)
	}
}

// clientOf reaches a node's daemon, and waits for one that is starting.
func (m *manager) clientOf(node string) api.Client {
	return api.Client{Socket: home.NodeSocket(node), RetryForever: true}
}

// cleanUp ends every process, and removes the sandbox's files. A failure leaves the files, for Stop to try again.
func (m *manager) cleanUp() error {
	signal := syscall.SIGTERM
	if m.home.IsGone() {
		signal = syscall.SIGKILL // A daemon that stops in good order would write its files anew.
	}
	unclean := m.daemons.stopAll(signal)
	errSweep := sweep(m.home, unclean)
	errKill := killAll(func() []process { return descendants(os.Getpid()) })
	if err := errors.Join(errSweep, errKill); err != nil && !m.home.IsGone() {
		return err
	}
	if m.home.IsGone() {
		m.record.MadeDir = false // A directory of that name is now somebody else's.
	}
	return removeFiles(m.home, m.record, m.keepLogs.Load())
}
