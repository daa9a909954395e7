package notify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// Mail goes one at a time, but a command that takes over slowSend no longer holds up other owners' mail.
	// Up to maxSending commands may then run side by side.
	slowSend   = 2 * time.Second
	maxSending = 16
	// sendTimeout is when a mail command that has not ended is killed, with its children.
	sendTimeout = time.Minute
	// maxOutput is how many bytes of the command's output are kept for the log.
	maxOutput = 400
)

// mailGate has the owners' senders take turns at the mail command. It is safe for concurrent use.
type mailGate struct {
	turn  chan struct{} // It is held for the first slowSend of each command.
	slots chan struct{} // One is held for the whole of each.
}

func newMailGate() *mailGate {
	return &mailGate{turn: make(chan struct{}, 1), slots: make(chan struct{}, maxSending)}
}

// send waits for a turn, and then is the function of that name.
func (g *mailGate) send(ctx context.Context, command []string, text string) *failure {
	// Neither wait needs to watch ctx, whose end kills the commands that are waited for.
	g.slots <- struct{}{}
	defer func() { <-g.slots }()
	g.turn <- struct{}{}
	endTurn := sync.OnceFunc(func() { <-g.turn })
	defer endTurn()
	slow := time.AfterFunc(slowSend, endTurn)
	defer slow.Stop()
	return send(ctx, command, text)
}

// resolve returns the name by which users know a mail command, and its words. An empty one stands for sendmail.
func resolve(command []string) (name string, words []string) {
	if len(command) == 0 {
		return "sendmail", []string{"sendmail", "-i", "-t"}
	}
	return "mail_command", command
}

// checkCommand returns nil unless the command's program is missing.
func checkCommand(command []string) *failure {
	name, command := resolve(command)
	_, err := exec.LookPath(command[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &failure{public: name + " is not found", detail: err.Error()}
	}
	return nil
}

// send runs the command with a message on its standard input, and returns nil if the command took the message.
func send(ctx context.Context, command []string, text string) *failure {
	name, command := resolve(command)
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
