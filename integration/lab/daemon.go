package lab

// This file starts, signals and watches the daemons of a cluster. Each is known by the name of its host.

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// daemon is one process of `skerry serve`.
type daemon struct {
	pid int
	// exited is closed by a goroutine that waits for the process. The cluster's teardown kills the process, and so
	// ends that goroutine.
	exited chan struct{}
}

// logFile names, within Network.Dir, the log to which every daemon of a host appends.
func logFile(host string) string {
	return "log/" + host + ".log"
}

// stateDir returns the absolute path of a host's data directory.
func (c *Cluster) stateDir(host string) string {
	return c.Path("state/" + host)
}

// StartDaemons starts the daemon of every host.
func (c *Cluster) StartDaemons() {
	c.t.Helper()
	for _, h := range c.hosts {
		c.StartDaemon(h.Name)
	}
}

// StartDaemon starts a host's daemon, with any further arguments for `skerry serve`. It returns once the daemon's
// socket exists or the daemon has exited, since some tests expect it to refuse to start. Its log is log/NAME.log.
func (c *Cluster) StartDaemon(name string, args ...string) {
	c.t.Helper()
	c.StartDaemonAs([]string{"skerry"}, name, args...)
}

// StartDaemonAs is StartDaemon with another binary, or with a program in front that ends by executing skerry.
func (c *Cluster) StartDaemonAs(program []string, name string, args ...string) {
	c.t.Helper()
	h := c.Host(name)
	log, err := os.OpenFile(c.Path(logFile(name)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	requireNoError(c.t, err)
	defer log.Close()

	serve := []string{"serve", "--config", c.Path(configFile), "--state", c.stateDir(name)}
	cmd := h.Command(slices.Concat(program, serve, args)...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	requireNoError(c.t, cmd.Start())

	d := &daemon{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Tests kill daemons, so they judge one by its log and not by its exit status.
		close(d.exited)
	}()
	c.mu.Lock()
	c.daemons[name] = d
	c.mu.Unlock()
	c.awaitSocketOrExit(h)
}

func (c *Cluster) awaitSocketOrExit(h *Host) {
	c.t.Helper()
	socket := fmt.Sprintf("/proc/%d/root/run/skerry/skerry.sock", h.ownerPID())
	Eventually(c.t, func() error {
		if !c.isRunning(h.Name) {
			return nil
		}
		_, err := os.Stat(socket)
		return err
	})
}

// latestDaemon returns nil if none has been started on the host.
func (c *Cluster) latestDaemon(name string) *daemon {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.daemons[name]
}

// PID returns the pid of a host's daemon, which must have been started.
func (c *Cluster) PID(name string) int {
	return c.latestDaemon(name).pid
}

// isRunning reports whether a host's daemon has been started and has not exited.
func (c *Cluster) isRunning(name string) bool {
	d := c.latestDaemon(name)
	if d == nil {
		return false
	}
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal to a host's daemon, if it runs. After KILL or TERM, it waits for the daemon to exit.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.t.Helper()
	if c.isRunning(name) {
		requireNoError(c.t, syscall.Kill(c.PID(name), signal))
	}
	if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
		c.AwaitExit(name)
	}
}

// AwaitExit waits until a host's daemon has exited, and returns its log.
func (c *Cluster) AwaitExit(name string) string {
	c.t.Helper()
	Eventually(c.t, func() error {
		if c.isRunning(name) {
			return fmt.Errorf("the daemon of %s is still running", name)
		}
		return nil
	})
	return c.Read(logFile(name))
}

// AwaitLog waits until the log of a host has the phrase, which an earlier daemon of that host may have written.
func (c *Cluster) AwaitLog(name, phrase string) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if !strings.Contains(c.Read(logFile(name)), phrase) {
			return fmt.Errorf("the log of %s lacks %q", name, phrase)
		}
		return nil
	})
}
