package agent

// This file carries out the leader's order to reboot. The order names the boot that it is to end, so a daemon that
// restarts without a reboot runs the command again, and one that starts after it does not.

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/node/daemonlog"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxRebootOutput is how many bytes of a failed command's output go to the log.
const maxRebootOutput = 1000

// reboot is what has become of the last order.
type reboot struct {
	number  uint64
	failure state.RebootFailure
}

// followRebootOrder waits until no run is left here, not even one that the leader has given up.
func (c *Core) followRebootOrder() {
	if c.settings == nil || len(c.runs) > 0 {
		return
	}
	order := c.settings.Reboot
	if order != nil && order.Boot == c.hello.Boot && order.Number != c.reboot.number {
		c.reboot = reboot{number: order.Number}
		c.driver.Reboot(order)
	}
}

// RebootFailed takes the failure of an order's command.
func (c *Core) RebootFailed(now time.Duration, failure state.RebootFailure) {
	if failure.Number == c.reboot.number {
		c.reboot.failure = failure
		c.heartbeatDue = now
	}
}

func (d driver) Reboot(order *protocol.RebootOrder) {
	a := d.agent
	a.config.Log.Info("running reboot_command")
	// Nothing waits for this goroutine or kills the command, which may itself be waiting for the daemon to stop.
	go func() {
		output, err := runRebootCommand(a.config.Joined.Name, order.Command)
		if err == nil {
			return
		}
		a.config.Log.Error("reboot_command failed", "error", err, "output", daemonlog.Private(output))
		failure := state.RebootFailure{Number: order.Number, How: err.Error()}
		a.update(func(now time.Duration) { a.core.RebootFailed(now, failure) })
	}()
}

// runRebootCommand returns the start of the output, and an error that quotes neither that nor the command.
func runRebootCommand(node, command string) (string, error) {
	// A pipe would kill a command that writes after the daemon has gone.
	fd, err := unix.MemfdCreate("reboot_command", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("making a file for its output: %w", err)
	}
	output := os.NewFile(uintptr(fd), "output")
	defer output.Close()

	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Env = commandEnv(node)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	start, _ := io.ReadAll(io.NewSectionReader(output, 0, maxRebootOutput)) // A file in memory can always be read.
	return strings.TrimSpace(string(start)), err
}
