package lab

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

type daemon struct {
	pid    int
	exited chan struct{}
}

// StartDaemon starts a host's daemon, with more arguments if any, and waits for its socket. Its log is log/NAME.log.
func (c *Cluster) StartDaemon(name string, args ...string) {
	c.t.Helper()
	c.StartDaemonAs([]string{"skerry"}, name, args...)
}

// StartDaemons starts the daemon of every host.
func (c *Cluster) StartDaemons() {
	c.t.Helper()
	for _, h := range c.hosts {
		c.StartDaemon(h.Name)
	}
}

// StartDaemonAs is StartDaemon with another binary, or with a program in front that ends by executing skerry.
func (c *Cluster) StartDaemonAs(program []string, name string, args ...string) {
	c.t.Helper()
	h := c.Host(name)
	log, err := os.OpenFile(c.Path("log/"+name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(c.t, err)
	defer log.Close()
	cmd := h.Command(slices.Concat(program, []string{"serve", "--config", c.Path("etc/skerry.toml"), "--state", c.Path("state/" + name)}, args)...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	check(c.t, cmd.Start())
	d := &daemon{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Tests kill it, and read its log.
		close(d.exited)
	}()
	c.mu.Lock()
	c.daemons[name] = d
	c.mu.Unlock()
	Eventually(c.t, func() error {
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/skerry/skerry.sock", h.holder.Process.Pid))
		if !c.serving(name) {
			return nil
		}
		return err
	})
}

func (c *Cluster) daemon(name string) *daemon {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.daemons[name]
}

// PID is that of a host's daemon.
func (c *Cluster) PID(name string) int { return c.daemon(name).pid }

// serving reports whether a host's daemon has been started and has not exited.
func (c *Cluster) serving(name string) bool {
	d := c.daemon(name)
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

// Signal signals a host's daemon. After KILL or TERM, it waits for the daemon to exit.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.t.Helper()
	if c.serving(name) {
		check(c.t, syscall.Kill(c.PID(name), signal))
	}
	if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
		c.awaitExit(name)
	}
}

func (c *Cluster) awaitExit(name string) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if c.serving(name) {
			return fmt.Errorf("the daemon of %s is still running", name)
		}
		return nil
	})
}

// AwaitExit waits until a host's daemon has stopped by itself, and returns its log.
func (c *Cluster) AwaitExit(name string) string {
	c.t.Helper()
	c.awaitExit(name)
	return c.Read("log/" + name + ".log")
}

// AwaitLog waits until the log of a host's daemon has the phrase.
func (c *Cluster) AwaitLog(name, phrase string) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if !strings.Contains(c.Read("log/"+name+".log"), phrase) {
			return fmt.Errorf("the log of %s lacks %q", name, phrase)
		}
		return nil
	})
}
