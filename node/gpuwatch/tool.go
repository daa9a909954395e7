package gpuwatch

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

// maxToolOutput is far above what the processes of 64 cards take.
const maxToolOutput = 1 << 20

// runNVIDIATool is the real tool. It may never return, since a process that is stuck in a driver cannot be killed.
func runNVIDIATool(ctx context.Context, args ...string) (string, error) {
	var output boundedBuffer
	cmd := exec.CommandContext(ctx, nvidiaTool, args...)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		return "", context.Cause(ctx) // Half an answer would pass for a whole one.
	}
	return string(output), err
}

// boundedBuffer drops what comes after maxToolOutput bytes.
type boundedBuffer []byte

func (b *boundedBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxToolOutput-len(*b))]...)
	return len(data), nil
}
