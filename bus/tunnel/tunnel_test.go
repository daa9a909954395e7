package tunnel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t testing.TB, secret string) *Key {
	key, err := NewKey([]byte(secret))
	must(t, err)
	return key
}

// countedConn counts the writes to a socket, and can make them fail.
type countedConn struct {
	net.Conn
	writes, bytes atomic.Int64
	failing       atomic.Bool
}

func (c *countedConn) Write(p []byte) (int, error) {
	if c.failing.Load() {
		return 0, errors.New("the write failed")
	}
	c.writes.Add(1)
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}

// ends is a tunnel on loopback, with the client's socket.
type ends struct {
	client, server *Conn
	socket         *countedConn
}

func connect(t testing.TB, clientKey, serverKey *Key) ends {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	for _, socket := range []net.Conn{dialed, accepted} {
		must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { _ = socket.Close() })
	}
	counted := &countedConn{Conn: dialed}
	return ends{client: clientKey.Client(counted), server: serverKey.Server(accepted), socket: counted}
}

// send writes the pieces at the client, and checks that the server reads them with no further write to push them.
func (e ends) send(t *testing.T, pieces ...[]byte) {
	t.Helper()
	written := make(chan error, 1)
	go func() { written <- e.client.WriteAll(pieces...) }()
	want := slices.Concat(pieces...)
	buffer := make([]byte, len(want)+batchSize) // Read must not wait to fill it.
	n, err := io.ReadAtLeast(e.server, buffer, len(want))
	must(t, err)
	must(t, <-written)
	if !bytes.Equal(buffer[:n], want) {
		t.Fatalf("%d bytes arrived as %d, or changed", len(want), n)
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func TestDataArrivesWholeAtEveryBoundary(t *testing.T) {
	e := connect(t, newKey(t, "s"), newKey(t, "s"))
	for _, size := range []int{batchSize + 1, 1, maxRecordData, maxRecordData + 1, batchSize, 5*batchSize + 1, 1} {
		e.send(t, randomBytes(size))
		e.send(t, randomBytes(3), nil, randomBytes(size))
	}
}

func TestRecordsShareWrites(t *testing.T) {
	key := newKey(t, "s")
	e := connect(t, key, key)
	e.send(t, []byte("the handshake"))

	e.socket.writes.Store(0)
	e.send(t, []byte("header"), []byte("body"))
	if writes := e.socket.writes.Swap(0); writes != 1 {
		t.Errorf("two small pieces took %d writes", writes)
	}
	const batches = 4
	e.send(t, randomBytes(batches*batchSize))
	if writes := e.socket.writes.Load(); writes > batches+1 {
		t.Errorf("%d batches took %d writes", batches, writes)
	}
}

func TestAFailedBatchClosesTheTunnel(t *testing.T) {
	key := newKey(t, "s")
	e := connect(t, key, key)
	e.send(t, []byte("the handshake"))
	e.socket.failing.Store(true)
	if err := e.client.WriteAll([]byte("lost"), []byte("records")); err == nil {
		t.Fatal("the failure was not reported")
	}
	e.socket.failing.Store(false)
	if _, err := e.client.Write([]byte("later")); err == nil {
		t.Error("a record was sent after earlier ones were lost")
	}
}

func TestEachEndDemandsTheSecret(t *testing.T) {
	e := connect(t, newKey(t, "s"), newKey(t, "other"))
	go func() { _ = e.server.Handshake() }()
	if err := e.client.Handshake(); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("the client got %v", err)
	}

	trusting := newKey(t, "other")
	trusting.config.VerifyConnection = nil
	e2 := connect(t, trusting, newKey(t, "s"))
	go func() { _ = e2.client.Handshake() }()
	if err := e2.server.Handshake(); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("the server got %v", err)
	}
}

func TestAPaddedKeyIsTheSameIdentity(t *testing.T) {
	const size = 32 << 10
	key := newKey(t, "s")
	e := connect(t, key.Padded(size), key)
	e.send(t, []byte("x"))
	if sent := e.socket.bytes.Load(); sent < size {
		t.Errorf("the client sent only %d bytes", sent)
	}
}

func TestCloseSendsNothing(t *testing.T) {
	key := newKey(t, "s")
	e := connect(t, key, key)
	e.send(t, []byte("the handshake"))
	before := e.socket.writes.Load()
	must(t, e.client.Close())
	if e.socket.writes.Load() != before {
		t.Error("Close wrote to the socket, which could block")
	}
}

func TestAnIdleTunnelKeepsNoBuffer(t *testing.T) {
	key := newKey(t, "s")
	e := connect(t, key, key)
	e.send(t, randomBytes(4*batchSize))
	if e.server.socket.raw == nil {
		t.Error("the reads were not batched")
	}
	must(t, e.server.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := e.server.Read(make([]byte, batchSize)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read with nothing to read gave %v", err)
	}
	if e.server.socket.in != nil || e.client.socket.out != nil {
		t.Error("a buffer was kept")
	}

	must(t, e.server.SetReadDeadline(time.Time{}))
	e.send(t, []byte("after the timeout"))
	must(t, e.client.Close())
	if _, err := e.server.Read(make([]byte, 1)); err == nil {
		t.Error("the end of the stream was not reported")
	}
}

func BenchmarkBulk(b *testing.B) {
	key := newKey(b, "s")
	e := connect(b, key, key)
	data := randomBytes(batchSize)
	go func() {
		for e.client.WriteAll(data) == nil {
		}
	}()
	into := make([]byte, batchSize)
	b.SetBytes(batchSize)
	for b.Loop() {
		_, err := io.ReadFull(e.server, into)
		must(b, err)
	}
}
