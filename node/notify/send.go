package notify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	sendTimeout = time.Minute
	maxOutput   = 400
)

// failure is why a mail was not sent.
type failure struct {
	// public names neither the command nor its output, which may hold a password.
	public string
	detail string
}

// send runs the command on one message, and returns nil if it took it.
func send(ctx context.Context, command []string, text string) *failure {
	name := "mail_command"
	if len(command) == 0 {
		name = "sendmail"
		command = []string{"sendmail", "-i", "-t"}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	var output head
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(text)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()

	var how string
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil // Even with exec.ErrWaitDelay, which only says that it left a child to deliver the mail.
	case ctx.Err() != nil:
		how = fmt.Sprintf("took over %s", sendTimeout)
	case cmd.ProcessState != nil:
		how = fmt.Sprintf("failed (%s)", cmd.ProcessState)
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		how = "is not found"
	default:
		how = "cannot be run"
	}
	return &failure{public: name + " " + how, detail: fmt.Sprintf("%s: %v: %s", command[0], err, output)}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
