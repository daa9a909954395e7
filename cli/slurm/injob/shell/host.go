package shell

// This file has the life of the host: it waits for the first terminal, runs the command, and passes its output on.

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/injob/screen"
	"skerry/job"
)

const (
	// EntryTimeout is how long a new shell waits for its first terminal. If the command that submitted it was killed
	// meanwhile, the job then ends, and does not hold its resources for hours with nobody aware of it.
	EntryTimeout = 5 * time.Minute
	// farewellTimeout is how long the attached terminal gets to take the last output.
	farewellTimeout = 5 * time.Second
	// keyBacklog is how many messages of keys may wait for a program that does not read them.
	keyBacklog = 16
)

// These are the first argument of the host.
const (
	startAttached = "attached"
	startDetached = "detached"
)

// Arguments are those for [Host]. Unless the shell is detached, its command starts only when a terminal attaches, so
// that none of the output is missed. An empty command stands for the user's shell.
func Arguments(detached bool, command []string) []string {
	start := startAttached
	if detached {
		start = startDetached
	}
	return append([]string{start, "--"}, command...)
}

// host is a pseudo-terminal, with its screen and the terminal that is attached to it.
// Its goroutines end with the process, apart from those of a viewer.
type host struct {
	pty *pseudoTerminal
	// keys has what is to be typed, for the goroutine in typeKeys.
	keys chan []byte
	// entered is closed when the first terminal has attached.
	entered   chan struct{}
	enterOnce sync.Once
	// viewer is the attached terminal, or nil. It changes only under mu.
	viewer atomic.Pointer[viewer]

	mu        sync.Mutex // It guards all that follows, and the viewers' output.
	screen    *screen.Screen
	hasOutput bool
	end       *End // It is set once the command has exited.
}

// Host runs a command on a terminal, with its socket in the job's scratch directory. It returns the command's status.
func Host(scratch string, args []string) (int, error) {
	if len(args) < len(Arguments(false, nil)) {
		return 0, errors.New("the shell's arguments are missing")
	}
	signals := make(chan os.Signal, keyBacklog)
	signal.Notify(signals, unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2)
	h, err := newHost()
	if err != nil {
		return 0, fmt.Errorf("making a terminal: %w", err)
	}
	if err := listen(scratch, h.serve); err != nil {
		return 0, err
	}
	if args[0] == startAttached {
		if err := h.awaitEntry(signals); err != nil {
			return 0, err
		}
	}
	exit, wasStopped := h.run(args[2:], signals)
	end := End{Status: new(exit.Status())}
	if wasStopped {
		end = End{Stopped: true}
	}
	h.finish(end)
	return exit.Status(), nil
}

func newHost() (*host, error) {
	pty, err := openPseudoTerminal()
	if err != nil {
		return nil, err
	}
	h := &host{pty: pty, keys: make(chan []byte, keyBacklog), entered: make(chan struct{})}
	h.screen = screen.New(h.answer)
	go h.typeKeys()
	return h, nil
}

func (h *host) awaitEntry(signals <-chan os.Signal) error {
	timeUp := time.After(EntryTimeout)
	for {
		select {
		case <-h.entered:
			return nil
		case <-timeUp:
			return errors.New("no terminal has attached")
		case sig := <-signals:
			if sig == unix.SIGTERM {
				return errors.New("the job has ended")
			}
		}
	}
}

// answer types the reply to a program's question, unless there is a real terminal to do that.
func (h *host) answer(reply []byte) {
	if h.viewer.Load() != nil {
		return
	}
	select {
	case h.keys <- reply:
	default: // The program asks, and does not read the replies.
	}
}

func (h *host) typeKeys() {
	for keys := range h.keys {
		_, _ = h.pty.master.Write(keys) // It fails only once the command has exited.
	}
}

// run returns when the command has exited and its output has been shown.
func (h *host) run(argv []string, signals <-chan os.Signal) (exit job.Exit, wasStopped bool) {
	command, err := startCommand(argv, h.pty)
	if err != nil {
		h.show([]byte("skerry shell: error: " + job.Printable(err.Error()) + "\r\n"))
		return exitForStartError(err), false
	}
	var reading sync.WaitGroup
	reading.Go(func() { h.pty.readOutput(h.show) })
	exit, wasStopped = command.wait(signals)
	h.pty.stopReading()
	reading.Wait()
	return exit, wasStopped
}

// show takes output of the command.
func (h *host) show(text []byte) {
	if v := h.viewer.Load(); v != nil {
		h.awaitRoom(v)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.showLocked(text)
}

func (h *host) showLocked(text []byte) {
	h.hasOutput = true
	h.screen.Write(text)
	if v := h.viewer.Load(); v != nil {
		v.addLocked(text)
	}
}

// finish tells the attached terminal that the command has exited.
func (h *host) finish(end End) {
	h.mu.Lock()
	h.end = &end
	v := h.viewer.Load()
	if v != nil {
		v.endLocked(&end)
	}
	h.mu.Unlock()
	if v != nil {
		select {
		case <-v.gone:
		case <-time.After(farewellTimeout):
		}
	}
}
