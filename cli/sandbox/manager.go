package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"skerry/cli/sandbox/shape"
	"skerry/node/api"
)

const (
	// startTimeout bounds the wait for all nodes to join.
	startTimeout = time.Minute
	// stopTimeout is how long the daemons get to end their jobs and exit, before they are killed.
	stopTimeout = 20 * time.Second
	// checkNodesEvery is short, since the user waits for it.
	checkNodesEvery = 10 * time.Millisecond
	// maxTempDirLength leaves room for the sandbox's sockets, whose paths may have only 107 bytes.
	maxTempDirLength = 40
)

// manager is the stage that starts the daemons and the user's program, and cleans up after them.
type manager struct {
	shape    *shape.Shape
	isolated bool // The manager has namespaces in which it can give each node its own host name.

	dir     string // It holds all of the sandbox's files.
	daemons []*exec.Cmd
	waiters sync.WaitGroup // It has a goroutine for each daemon, which ends when that daemon has exited.
}

// run returns the exit status of the user's program.
func (m *manager) run(ctx context.Context, argv []string) (err error) {
	signals := catchSignals()
	m.dir, err = makeTempDir()
	if err != nil {
		return err
	}
	defer m.cleanUp()
	if err := m.startCluster(ctx); err != nil {
		return err
	}
	return runInForeground(m.commandOn(m.shape.Nodes[0], argv), signals)
}

func makeTempDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > maxTempDirLength {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "skerry-sandbox-")
}

// path names a file of the sandbox.
func (m *manager) path(name string) string { return filepath.Join(m.dir, name) }

func (m *manager) socketOf(node string) string { return m.path(node + ".sock") }

// commandOn prepares a program to run on a node, and to reach that node's daemon.
func (m *manager) commandOn(node string, argv []string) *exec.Cmd {
	var cmd *exec.Cmd
	if m.isolated {
		cmd = commandOnHost(node, argv)
	} else {
		cmd = exec.Command(argv[0], argv[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Env = append(os.Environ(), "SKERRY_SOCKET="+m.socketOf(node))
	return cmd
}

// startCluster returns once every node takes jobs. It fails as soon as a daemon exits.
func (m *manager) startCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errors.New("the sandbox's nodes did not come up"))
	defer cancel()
	ctx, daemonExited := context.WithCancelCause(ctx)
	defer daemonExited(nil)

	names := m.shape.Nodes
	addresses, err := freeAddresses(len(names))
	if err != nil {
		return err
	}
	if err := m.prepare(names, addresses); err != nil {
		return err
	}
	for i, name := range names {
		if err := m.startDaemon(name, addresses[i], daemonExited); err != nil {
			return err
		}
	}
	return m.awaitNodes(ctx)
}

// startDaemon starts a node's daemon, and calls exited with the end of its log when it exits.
func (m *manager) startDaemon(name, address string, exited context.CancelCauseFunc) error {
	logPath := m.path(name + ".log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := m.commandOn(name, []string{
		m.path("bin/skerry"), "serve", "--throwaway",
		"--config", m.path(configName),
		"--state", m.path(name),
		"--name", name,
		"--listen", address,
	})
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr.Setsid = true // A Ctrl-C in the user's shell must not reach the daemons.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	if err := cmd.Start(); err != nil {
		return err
	}
	m.daemons = append(m.daemons, cmd)
	m.waiters.Go(func() {
		err := cmd.Wait()
		exited(fmt.Errorf("the sandbox's node %s stopped (%w): %s", name, err, lastLine(logPath)))
	})
	return nil
}

// lastLine is empty for a file that cannot be read.
func lastLine(path string) string {
	text, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[len(lines)-1]
}

func (m *manager) awaitNodes(ctx context.Context) error {
	client := api.Client{Socket: m.socketOf(m.shape.Nodes[0]), RetryForever: true}
	for {
		view, err := api.Cluster.Do(ctx, client, api.None{})
		if err != nil {
			return err
		}
		anySilent := slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Silent })
		if len(view.Nodes) == len(m.shape.Nodes) && !anySilent {
			return nil
		}
		time.Sleep(checkNodesEvery)
	}
}

// cleanUp stops the daemons, which end their jobs, and removes the sandbox's files.
func (m *manager) cleanUp() {
	m.signalDaemons(syscall.SIGTERM)
	kill := time.AfterFunc(stopTimeout, func() { m.signalDaemons(syscall.SIGKILL) })
	m.waiters.Wait()
	kill.Stop()
	if err := os.RemoveAll(m.dir); err != nil {
		fmt.Fprintln(os.Stderr, "skerry: cleaning up:", err)
	}
}

func (m *manager) signalDaemons(signal syscall.Signal) {
	for _, daemon := range m.daemons {
		_ = daemon.Process.Signal(signal) // It may have ended already.
	}
}
