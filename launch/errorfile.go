package launch

import (
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// noticeWait is how long a hung error file can delay the end of its job.
const noticeWait = 2 * time.Second

// errorFile appends to a batch script's error file. It is opened only for each
// write, since every fork would share a hung file that stayed open.
type errorFile struct {
	user  job.User
	path  string
	umask uint32

	mu   sync.Mutex
	last chan struct{} // Closed when all lines so far are written.
}

// add never blocks.
func (e *errorFile) add(lines ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	previous, done := e.last, make(chan struct{})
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

func (e *errorFile) write(lines []string) error {
	f, err := openPlainly(e.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	return err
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
