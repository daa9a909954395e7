package launch

import (
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
	"skerry/launch/stepio"
)

// noticeWait is how long a hung error file can delay the end of its job.
const noticeWait = 2 * time.Second

// errorFile appends to a batch script's error file. It is opened only for each
// write, so that the supervisor holds no file of a job that is running.
type errorFile struct {
	user  job.User
	path  string
	input string // The script's, which is never written to, even if it is the same file.
	umask uint32

	mu   sync.Mutex
	last chan struct{} // Closed when all lines so far are written.
}

// add never blocks.
func (e *errorFile) add(lines ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	previous := e.last
	done := make(chan struct{})
	e.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		// The file may be the very thing that is unusable. The cause is in the job's record too.
		_ = withUmask(e.umask, func() error { return asUser(e.user, func() error { return e.write(lines) }) })
	}()
}

// write uses a bare descriptor. Package os would offer one that does not block to the runtime's poller,
// which asks the file system, and every goroutine would wait for the answer.
func (e *errorFile) write(lines []string) error {
	var inputs stepio.Inputs
	inputs.Add(e.input)
	if err := inputs.Refuse(2, e.path); err != nil {
		return err
	}
	fd, err := openDescriptor(e.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|unix.O_NONBLOCK, maskMode(0o666, e.umask))
	if err != nil {
		return err
	}
	err = eintr.Retry(func() error {
		_, err := unix.Write(fd, []byte(strings.Join(lines, "\n")+"\n"))
		return err
	})
	return errors.Join(err, unix.Close(fd))
}

func (e *errorFile) flush() {
	e.mu.Lock()
	last := e.last
	e.mu.Unlock()
	if last != nil {
		select {
		case <-last:
		case <-time.After(noticeWait):
		}
	}
}
