package manager

// This file starts and stops the nodes' daemons, and reaps every child of the manager.

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
)

// daemonProcess is one start of a node's daemon.
type daemonProcess struct {
	pid   int
	stage string
	// exited is closed once status is set.
	exited chan struct{}
	status syscall.WaitStatus
}

func (p *daemonProcess) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// daemons has the latest daemon of each node.
type daemons struct {
	home   home.Home
	record *home.Record

	// mu guards byNode. It is held while a child is reaped, so the pid of one that has not exited is safe to signal.
	mu     sync.Mutex
	byNode map[string]*daemonProcess
}

func newDaemons(h home.Home, record *home.Record) *daemons {
	d := &daemons{home: h, record: record, byNode: map[string]*daemonProcess{}}
	childExited := make(chan os.Signal, 1)
	signal.Notify(childExited, syscall.SIGCHLD)
	go func() { // It ends with the process, since orphans may come until then.
		for range childExited {
			d.reap()
		}
	}()
	return d
}

func (d *daemons) reap() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // It fails when there is no child at all.
		if pid <= 0 {
			return
		}
		for _, p := range d.byNode {
			if p.pid == pid && !p.hasExited() {
				p.status = status
				close(p.exited)
			}
		}
	}
}

// start starts a node's daemon as one of the stages. The one before must have exited.
func (d *daemons) start(node, stageName string) error {
	log, err := os.OpenFile(d.home.Log(node), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := stage.OnNode(node, d.record.Isolated, stage.Argv(d.home.Binary(), stageName, "--", node))
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM // The daemon then ends its jobs even if the manager is killed.

	d.mu.Lock()
	defer d.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	d.byNode[node] = &daemonProcess{pid: cmd.Process.Pid, stage: stageName, exited: make(chan struct{})}
	return cmd.Process.Release()
}

// latest returns nil for a node whose daemon was never started.
func (d *daemons) latest(node string) *daemonProcess {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byNode[node]
}

// runsAs reports whether a node's daemon is alive, as that stage.
func (d *daemons) runsAs(node, stageName string) bool {
	p := d.latest(node)
	return p != nil && p.stage == stageName && !p.hasExited()
}

// checkRunning returns the end of the log of a daemon that has exited.
func (d *daemons) checkRunning(nodes []string) error {
	for _, node := range nodes {
		if d.latest(node).hasExited() {
			return fmt.Errorf("the sandbox's node %s stopped: %s", node, lastLine(d.home.Log(node)))
		}
	}
	return nil
}

// lastLine is empty for a file that cannot be read.
func lastLine(path string) string {
	text, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[len(lines)-1]
}

func (d *daemons) signal(nodes []string, signal syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, node := range nodes {
		if p := d.byNode[node]; p != nil && !p.hasExited() {
			_ = syscall.Kill(p.pid, signal) // A child that has not been reaped can always be signalled.
		}
	}
}

// stop sends a signal to the daemons of these nodes, kills those that it does not end, and waits for them.
func (d *daemons) stop(nodes []string, signal syscall.Signal) {
	d.signal(nodes, signal)
	d.signal(nodes, syscall.SIGCONT) // A stopped process could not act on it.
	kill := time.AfterFunc(termTimeout, func() { d.signal(nodes, syscall.SIGKILL) })
	defer kill.Stop()
	for _, node := range nodes {
		if p := d.latest(node); p != nil {
			<-p.exited
		}
	}
}

// stopAll returns the nodes whose daemons have not ended their jobs.
func (d *daemons) stopAll(signal syscall.Signal) (unclean []string) {
	nodes := d.record.NodeNames()
	d.stop(nodes, signal)
	for _, node := range nodes {
		if p := d.latest(node); p != nil && (p.stage != stage.Daemon || p.status != 0) {
			unclean = append(unclean, node)
		}
	}
	return unclean
}
