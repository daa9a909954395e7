package stepio

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
)

func (s *testStep) dialWatch() net.Conn {
	near, far := net.Pipe()
	s.server.Watch(far)
	return near
}

// firstEvent joins as a watcher that then stops reading.
func (s *testStep) firstEvent() (net.Conn, watchEvent) {
	conn := s.dialWatch()
	var event watchEvent
	must(s.t, wire.Write(conn, watchInput{}))
	must(s.t, wire.ReadWithin(conn, time.Minute, maxWatchMessage, &event))
	return conn, event
}

func TestWatchersThatStopReadingHoldNothingUp(t *testing.T) {
	const size = 3 * watchedHistory
	s := startStep(t, 1, job.StepOptions{}, "")
	s.server.history.add(watchEvent{Stream: stdout, Data: make([]byte, maxOutputChunk)})
	for i := range maxWatchers + 1 {
		conn, event := s.firstEvent()
		defer conn.Close()
		if event.IsFull != (i == maxWatchers) || len(event.Data) > unwatchedHistory {
			t.Errorf("watcher %d got %d bytes, and IsFull is %v", i, len(event.Data), event.IsFull)
		}
	}
	s.runTasks(fmt.Sprint("head -c ", size, " /dev/zero"))
	s.finish()
	if got := len(s.read("srun")); got != size || s.server.history.size > watchedHistory {
		t.Errorf("srun got %d of %d bytes, and the history has %d", got, size, s.server.history.size)
	}
}

// oneEventConn breaks after each frame that it has read, which takes two reads.
type oneEventConn struct {
	net.Conn
	reads int
}

func (c *oneEventConn) Read(buffer []byte) (int, error) {
	c.reads++
	if c.reads > 2 {
		return 0, net.ErrClosed
	}
	return c.Conn.Read(buffer)
}

func TestAWatcherGoesOnWhereItsConnectionBroke(t *testing.T) {
	s := startStep(t, 1, job.StepOptions{}, "")
	s.server.history.add(watchEvent{Stream: stdout, Data: []byte("one\n")})
	s.server.history.add(watchEvent{Stream: stderr, Data: []byte("two\n")})
	s.server.history.add(watchEvent{Result: &job.StepResult{Exit: job.Exit{Code: 3}}})
	output, err := os.Create(filepath.Join(s.dir, "sattach"))
	must(t, err)
	defer output.Close()
	exit, err := Watch(t.Context(), WatchConfig{
		Step:   s.server.config.Step,
		Dial:   func(context.Context, string) (net.Conn, error) { return &oneEventConn{Conn: s.dialWatch()}, nil },
		Stdin:  strings.NewReader(""),
		Stdout: output,
		Stderr: output,
		Label:  true,
	})
	if got := s.read("sattach"); got != "0: one\n0: two\n" || exit.Code != 3 || err != nil {
		t.Errorf("got %q and %+v (%v)", got, exit, err)
	}
	s.finish()
}
