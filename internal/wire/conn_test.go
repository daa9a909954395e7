package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const testLimit = 1 << 10

// pipe returns one end of a connection, and runs serve at the other.
func pipe(t *testing.T, serve func(net.Conn)) net.Conn {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	go func() {
		defer far.Close()
		serve(far)
	}()
	return near
}

func echo(conn net.Conn) {
	var text string
	for Read(conn, testLimit, &text) == nil {
		_ = Write(conn, text)
	}
}

func ignore(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func TestExchangeLeavesTheConnectionOpenAfterItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := pipe(t, echo)
		for _, request := range []string{"first", "second"} {
			ctx, cancel := context.WithCancel(t.Context())
			var reply string
			err := Exchange(ctx, conn, request, testLimit, &reply)
			if err != nil || reply != request {
				t.Errorf("sent %q, and got %q, %v", request, reply, err)
			}
			cancel()
			synctest.Wait()
		}
	})
}

func TestExchangeClosesTheConnectionIfItsContextEndsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := pipe(t, ignore)
		cause := errors.New("the caller gave up")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
		defer cancel()
		if err := Exchange(ctx, conn, "request", testLimit, new(string)); !errors.Is(err, cause) {
			t.Errorf("got %v, want the context's cause", err)
		}
		if err := Write(conn, "more"); err == nil {
			t.Error("the connection is still open")
		}
	})
}

var errWrite = errors.New("the write failed")

// unwritable is a connection whose other end has stopped reading.
type unwritable struct{ net.Conn }

func (unwritable) Write([]byte) (int, error) { return 0, errWrite }

func TestExchangeReturnsAnEarlyRefusalRatherThanTheFailedWrite(t *testing.T) {
	refusing := pipe(t, func(conn net.Conn) { _ = Write(conn, "refused") })
	var reply string
	err := Exchange(t.Context(), unwritable{refusing}, "request", testLimit, &reply)
	if err != nil || reply != "refused" {
		t.Errorf("got %q, %v", reply, err)
	}

	closed := pipe(t, func(net.Conn) {})
	err = Exchange(t.Context(), unwritable{closed}, "request", testLimit, &reply)
	if !errors.Is(err, errWrite) {
		t.Errorf("with no reply: got %v, want the write's error", err)
	}
}

func TestExchangeRefusesAReplyOverTheLimit(t *testing.T) {
	err := Exchange(t.Context(), pipe(t, echo), strings.Repeat("x", 100), 50, new(string))
	if tooLarge, ok := errors.AsType[*TooLargeError](err); !ok || tooLarge.Limit != 50 {
		t.Errorf("got %v", err)
	}
}

func TestReadWithinBoundsOnlyItsOwnFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := pipe(t, func(conn net.Conn) {
			_ = Write(conn, "prompt")
			time.Sleep(time.Hour)
			_ = Write(conn, "late")
			ignore(conn)
		})
		var text string
		if err := ReadWithin(conn, time.Second, testLimit, &text); err != nil || text != "prompt" {
			t.Errorf("got %q, %v", text, err)
		}
		if err := Read(conn, testLimit, &text); err != nil || text != "late" {
			t.Errorf("the next read got %q, %v", text, err)
		}
		if err := ReadWithin(conn, time.Second, testLimit, &text); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with no frame: got %v", err)
		}
	})
}

func TestAStreamEndsCleanlyOnlyBetweenFrames(t *testing.T) {
	var frame strings.Builder
	if err := Write(&frame, "text"); err != nil {
		t.Fatal(err)
	}
	for length := range frame.Len() {
		want := io.ErrUnexpectedEOF
		if length == 0 {
			want = io.EOF
		}
		err := Read(strings.NewReader(frame.String()[:length]), testLimit, new(string))
		if !errors.Is(err, want) {
			t.Errorf("after %d bytes: got %v, want %v", length, err, want)
		}
	}
}
