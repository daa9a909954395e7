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
	// sendTimeout is when a mail command that has not ended is killed, with its children.
	sendTimeout = time.Minute
	// maxOutput is how many bytes of the command's output are kept for the log.
	maxOutput = 400
)

// failure is why a mail was not sent.
type failure struct {
	// public is for `skerry status`. It names neither the command nor its output, which may hold a password.
	public string
	// detail is for the log, and has both.
	detail string
}

// send runs the command with a message on its standard input, and returns nil if the command took the message.
// An empty command stands for sendmail.
func send(ctx context.Context, command []string, text string) *failure {
	name := "mail_command"
	if len(command) == 0 {
		name = "sendmail"
		command = []string{"sendmail", "-i", "-t"}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	var output outputStart
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(text)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // A child that delivers the mail later may keep the output open.
	err := cmd.Run()

	var how string
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil // The error may still be exec.ErrWaitDelay, which only says that it left such a child.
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

// outputStart keeps the first maxOutput bytes that are written to it, and discards the rest.
type outputStart []byte

func (o *outputStart) Write(p []byte) (int, error) {
	room := maxOutput - len(*o)
	*o = append(*o, p[:min(len(p), room)]...)
	return len(p), nil
}
