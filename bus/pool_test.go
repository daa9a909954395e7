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

// awaitIdle returns the first connection in the bus's pool, once there is one.
func awaitIdle(a *Bus) *stream {
	for ; ; runtime.Gosched() {
		a.idle.mu.Lock()
		if len(a.idle.conns) > 0 {
			defer a.idle.mu.Unlock()
			return a.idle.conns[0].conn
		}
		a.idle.mu.Unlock()
	}
}

func mirror(conn net.Conn, _ Peer) {
	_, _ = io.Copy(conn, conn)
	_ = conn.Close()
}

func TestPooledStreamsShareAConnectionAndNothingElse(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	b.Handle("mirror", mirror)
	connections := map[*stream]bool{}
	sizes := []int{1, maxCopiedWrite, maxCopiedWrite + 1, 400 << 10, 2, 3}
	for _, size := range sizes {
		conn, err := a.DialPooled(t.Context(), b.Self(), "mirror")
		must(t, err)
		connections[conn.(*pooledStream).conn] = true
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
		awaitIdle(a)
	}
	if len(connections) == len(sizes) {
		t.Error("no connection was used twice")
	}
}

func TestAPooledStreamEndsForBothSidesAndOutlivesAClosedIdleConnection(t *testing.T) {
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
		must(t, awaitIdle(a).Close()) // This happens when the other node restarts.
	}
}
