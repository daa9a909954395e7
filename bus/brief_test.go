package bus

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"
	"time"
)

// awaitSpare returns once a has a connection to spare.
func awaitSpare(a *Bus) *Conn {
	for ; ; runtime.Gosched() {
		a.mu.Lock()
		if len(a.spares) > 0 {
			defer a.mu.Unlock()
			return a.spares[0].conn
		}
		a.mu.Unlock()
	}
}

func mirror(conn net.Conn, _ Peer) {
	_, _ = io.Copy(conn, conn)
	_ = conn.Close()
}

func TestBriefStreamsShareAConnectionAndNothingElse(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	b.Handle("mirror", mirror)
	connections := map[*Conn]bool{}
	sizes := []int{1, sharedWrite, sharedWrite + 1, 400 << 10, 2, 3}
	for _, size := range sizes {
		conn, err := a.DialPooled(t.Context(), b.Self(), "mirror")
		must(t, err)
		connections[conn.(*brief).conn] = true
		sent := make([]byte, size)
		got := make([]byte, size)
		_, _ = rand.Read(sent) // It never fails.
		written := make(chan error)
		go func() {
			_, err := conn.Write(append(sent, "left unread"...))
			written <- err
		}()
		_, err = io.ReadFull(conn, got)
		must(t, errors.Join(err, <-written, conn.Close()))
		if !bytes.Equal(got, sent) {
			t.Fatalf("%d bytes came back changed", size)
		}
		if _, err := conn.Write(sent); err == nil || conn.SetDeadline(time.Now()) == nil {
			t.Fatal("a closed stream still reaches its connection")
		}
		awaitSpare(a)
	}
	if len(connections) == len(sizes) {
		t.Error("no connection was used twice")
	}
}

func TestABriefStreamEndsForBothSidesAndOutlivesItsSpare(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	b.Handle("greet", func(conn net.Conn, _ Peer) {
		go func() { _, _ = io.Copy(io.Discard, conn) }() // Close has to interrupt it.
		_, _ = conn.Write([]byte("hello"))
		_ = conn.Close()
	})
	for range 2 {
		conn, err := a.DialPooled(t.Context(), b.Self(), "greet")
		must(t, err)
		if text, err := io.ReadAll(conn); err != nil || string(text) != "hello" {
			t.Fatalf("got %q, %v", text, err)
		}
		must(t, conn.Close())
		must(t, awaitSpare(a).Conn.Close()) // As when the other node restarts.
	}
}
