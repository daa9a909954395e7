package agent

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"skerry/job"
)

const (
	healthTimeout = 60 * time.Second
	// maxHealthOutput is how many bytes of the command's output are kept.
	maxHealthOutput = 200
)

// runHealthCommand runs the admin's health command. If that fails, it returns the first line that it printed.
func runHealthCommand(ctx context.Context, node, command string) string {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	var output truncatingBuffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = commandEnv(node)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	_ = cmd.Run() // Only the exit status counts. A child that keeps the output open does not make the node sick.

	firstLine, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return ""
	case ctx.Err() != nil:
		return fmt.Sprintf("the health command took over %s", healthTimeout)
	case firstLine == "":
		return fmt.Sprintf("the health command failed (%v)", cmd.ProcessState)
	}
	// The command's own words come first, since `sinfo -R` shows only the start of a reason.
	return job.Printable(firstLine) + ", says the health command"
}

// commandEnv is the whole environment of an admin's command.
func commandEnv(node string) []string {
	return []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "SLURMD_NODENAME=" + node}
}

// truncatingBuffer keeps the first maxHealthOutput bytes that are written to it.
type truncatingBuffer []byte

func (b *truncatingBuffer) Write(p []byte) (int, error) {
	kept := min(len(p), maxHealthOutput-len(*b))
	*b = append(*b, p[:kept]...)
	return len(p), nil
}
