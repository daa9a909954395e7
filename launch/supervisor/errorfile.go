package supervisor

import (
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
	"skerry/launch/identity"
	"skerry/launch/stepio"
)

// flushTimeout is how long a hung error file can delay the end of its job.
const flushTimeout = 2 * time.Second

// errorFile appends the supervisor's lines to a batch script's error file, as the user. It is opened only for each
// write, so that the supervisor has no file of a running job open.
type errorFile struct {
	user  job.User
	path  string
	input string // It is the script's input file, which is never written to, even if path leads to it.
	umask uint32

	mu      sync.Mutex
	written chan struct{} // It is closed when all lines so far are written, and is nil before the first.
}

// add never blocks. Each call has a goroutine that waits for the one before, so the lines keep their order.
func (e *errorFile) add(lines ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	previous := e.written
	written := make(chan struct{})
	e.written = written
	go func() {
		defer close(written)
		if previous != nil {
			<-previous
		}
		// The file may be the very thing that is unusable. The cluster is told the cause too.
		_ = identity.AsWithUmask(e.user, e.umask, func() error { return e.write(lines) })
	}()
}

// write uses a bare descriptor. Package os would offer one that does not block to the runtime's poller,
// which asks the file system, and every goroutine would wait for the answer.
func (e *errorFile) write(lines []string) error {
	var inputs stepio.InputFiles
	inputs.Add(e.input)
	if err := inputs.CheckOutput(unix.Stderr, e.path); err != nil {
		return err
	}
	const flag = os.O_WRONLY | os.O_CREATE | os.O_APPEND | unix.O_NONBLOCK
	fd, err := identity.OpenDescriptor(e.path, flag, identity.Mode(0o666, e.umask))
	if err != nil {
		return err
	}
	err = eintr.Retry(func() error {
		_, err := unix.Write(fd, []byte(strings.Join(lines, "\n")+"\n"))
		return err
	})
	return errors.Join(err, unix.Close(fd))
}

// flush waits for the lines so far, for up to flushTimeout.
func (e *errorFile) flush() {
	e.mu.Lock()
	written := e.written
	e.mu.Unlock()
	if written == nil {
		return
	}
	select {
	case <-written:
	case <-time.After(flushTimeout):
	}
}
