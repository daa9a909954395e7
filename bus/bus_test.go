package bus

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"skerry/internal/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB, secret, name string) *Bus {
	b, err := Listen(Config{Secret: []byte(secret), ID: "id-" + name, Name: name, Addr: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(b.Close)
	b.Handle("echo", func(conn net.Conn, from Peer) {
		data, _ := io.ReadAll(conn)
		_, _ = conn.Write(append([]byte(from.Name+": "), data...))
		_ = conn.Close()
	})
	return b
}

// closeWrite ends one direction of a stream, so that the other end reads io.EOF.
func closeWrite(conn net.Conn) error {
	return conn.(*stream).Conn.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

func TestHalfClosedStreamGetsItsReply(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	alone := listen(t, "", "a")
	for _, pair := range [][2]*Bus{{a, b}, {a, a}, {alone, alone}} {
		conn, err := pair[0].Dial(t.Context(), pair[1].Self(), "echo")
		must(t, err)
		_, err = conn.Write([]byte("hi"))
		must(t, errors.Join(err, closeWrite(conn)))
		if reply, err := io.ReadAll(conn); err != nil || string(reply) != "a: hi" {
			t.Errorf("got %q, %v", reply, err)
		}
	}
	if socket, _ := alone.Packets(); socket != nil || alone.Self().Addr != "" {
		t.Error("a cluster of one opened a port")
	}
}

func TestDataOfAnySizeArrivesWhole(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	const record, batch = 16 << 10, 256 << 10 // These are the tunnel's sizes.
	for _, size := range []int{record, record + 1, batch, 20*batch + 1} {
		data := make([]byte, size)
		_, _ = rand.Read(data) // It never fails.
		conn, err := a.Dial(t.Context(), b.Self(), "echo")
		must(t, err)
		_, err = conn.Write(data)
		must(t, errors.Join(err, closeWrite(conn)))
		if reply, err := io.ReadAll(conn); err != nil || string(reply) != "a: "+string(data) {
			t.Errorf("%d bytes came back as %d, %v", size, len(reply), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	server := listen(t, "s", "server")
	wrongSecret := listen(t, "other", "wrongSecret")
	otherCluster := listen(t, "s", "otherCluster")
	server.Handle("private", func(net.Conn, Peer) { t.Error("a refused stream was served") })
	server.SetCluster("one")
	otherCluster.SetCluster("two")
	blank := listen(t, "s", "blank")
	for _, c := range []struct {
		from *Bus
		id   string
		want error
	}{
		{wrongSecret, "", ErrWrongSecret},
		{otherCluster, "", ErrOtherCluster},
		{blank, "id-before-wipe", errWrongPeer},
	} {
		_, err := c.from.Dial(t.Context(), Peer{ID: c.id, Addr: server.Self().Addr}, "private")
		if !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
	if _, err := blank.Dial(t.Context(), server.Self(), "unknown"); err == nil {
		t.Error("an unknown protocol was accepted")
	}
}

func TestOnlyCallAnyClusterReachesAnotherCluster(t *testing.T) {
	a := listen(t, "s", "a")
	b := listen(t, "s", "b")
	a.SetCluster("one")
	b.SetCluster("two")
	b.Handle("mirror", mirror)
	var reply string
	if err := a.Call(t.Context(), b.Self(), "mirror", "hi", 100, &reply); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("Call got %v", err)
	}
	if err := a.CallAnyCluster(t.Context(), b.Self(), "mirror", "hi", 100, &reply); err != nil || reply != "hi" {
		t.Errorf("CallAnyCluster got %q, %v", reply, err)
	}
	if open := a.conns.List(); len(open) > 0 {
		t.Errorf("%d connections stay open", len(open))
	}
}

func TestWrongSecretLearnsNothingEvenIfItTrustsTheServer(t *testing.T) {
	server := listen(t, "s", "server")
	_, private, _ := ed25519.GenerateKey(nil)
	own, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
	must(t, err)
	conn, err := tls.Dial("tcp", server.Self().Addr, &tls.Config{
		InsecureSkipVerify: true, Certificates: []tls.Certificate{{Certificate: [][]byte{own}, PrivateKey: private}},
	})
	must(t, err)
	defer conn.Close()
	if bytes.Contains(conn.ConnectionState().PeerCertificates[0].Raw, []byte("server")) {
		t.Error("the certificate names the node")
	}
	_ = wire.Write(conn, hello{Protocol: "echo"})
	if said, _ := io.ReadAll(conn); len(said) > 0 {
		t.Errorf("the server answered %q", said)
	}
}

func TestATicketAdmitsOneConnectionAndLeavesItUnread(t *testing.T) {
	b := listen(t, "s", "server")
	ticket, err := b.IssueTicket(0, func(socket *os.File) { _, _ = io.CopyN(socket, socket, 5) })
	must(t, err)
	forged := slices.Clone(ticket)
	forged[len(forged)-1]++
	for _, c := range []struct {
		name   string
		ticket []byte
		want   string
	}{{"a forged", forged, ""}, {"the right", ticket, "hello"}, {"a used", ticket, ""}} {
		conn, err := net.Dial("tcp", b.Self().Addr)
		must(t, err)
		_, err = conn.Write(slices.Concat(c.ticket, []byte("hello")))
		must(t, err)
		if got, _ := io.ReadAll(conn); string(got) != c.want {
			t.Errorf("%s ticket got %q", c.name, got)
		}
		must(t, conn.Close())
	}
}

func TestOneUserCannotTakeEveryTicket(t *testing.T) {
	const greedy, other = 1, 2
	b := listen(t, "s", "server")
	taken := make(chan struct{})
	done := make(chan struct{})
	for range maxTicketsPerUser {
		ticket, err := b.IssueTicket(greedy, func(*os.File) {
			taken <- struct{}{}
			<-done
		})
		must(t, err)
		conn, err := net.Dial("tcp", b.Self().Addr)
		must(t, err)
		_, err = conn.Write(ticket)
		must(t, errors.Join(err, conn.Close()))
		<-taken
	}
	if _, err := b.IssueTicket(greedy, nil); err == nil {
		t.Error("connections that were still being taken did not count")
	}
	_, err := b.IssueTicket(other, nil)
	must(t, err)
	close(done)
	for {
		if _, err := b.IssueTicket(greedy, nil); err == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// hubs is a client of whichever hub was started last.
type hubs struct {
	*Client
	latest atomic.Pointer[Hub]
}

func newHubs(t testing.TB) *hubs {
	h := &hubs{}
	leader := listen(t, "s", "leader")
	node := listen(t, "s", "node")
	h.start(t)
	leader.Handle("hub", func(conn net.Conn, _ Peer) { h.latest.Load().Attach(conn) })
	h.Client = NewClient(func(ctx context.Context) (net.Conn, error) { return node.Dial(ctx, leader.Self(), "hub") })
	t.Cleanup(h.Close)
	must(t, h.Wait(t.Context()))
	return h
}

func (h *hubs) start(t testing.TB) *Hub {
	hub, err := StartHub(slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(hub.Close)
	must(t, hub.Serve("echo", func(data []byte, reply func([]byte)) { go reply(data) }))
	h.latest.Store(hub)
	return hub
}

func TestPayloadLimit(t *testing.T) {
	h := newHubs(t)
	if reply, err := h.Request(t.Context(), "echo", make([]byte, MaxPayload)); err != nil || len(reply) != MaxPayload {
		t.Errorf("got %d bytes, %v", len(reply), err)
	}
	if _, err := h.Request(t.Context(), "echo", make([]byte, MaxPayload+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	hub := h.latest.Load()
	if err := hub.Publish("node", make([]byte, MaxPayload+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("publishing from the hub: %v", err)
	}
	must(t, hub.Serve("large", func(_ []byte, reply func([]byte)) { reply(make([]byte, MaxPayload+1)) }))
	if _, err := h.Request(t.Context(), "large", nil); !errors.Is(err, ErrTooLarge) {
		t.Errorf("asking for a large reply: %v", err)
	}
}

func TestRequestFailsWithItsConnectionAndSubscriptionsMoveOn(t *testing.T) {
	h := newHubs(t)
	received := make(chan []byte, 1)
	must(t, h.Subscribe("node", func(data []byte, _ func([]byte)) { received <- data }))
	connects := h.Connects()
	<-connects
	disconnect := func(*Hub) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.disconnect()
	}
	for _, drop := range []func(*Hub){(*Hub).Close, disconnect} {
		old := h.latest.Load()
		next := h.start(t)
		must(t, old.Serve("never", func([]byte, func([]byte)) { go drop(old) }))
		if _, err := h.Request(t.Context(), "never", nil); !errors.Is(err, ErrDisconnected) {
			t.Fatalf("got %v", err)
		}
		<-connects
		_, err := h.Request(t.Context(), "echo", nil)
		must(t, err)
		must(t, next.Publish("node", []byte("x")))
		if got := <-received; string(got) != "x" {
			t.Fatalf("got %q", got)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	h := newHubs(b)
	for b.Loop() {
		_, err := h.Request(b.Context(), "echo", nil)
		must(b, err)
	}
}

func BenchmarkStream(b *testing.B) {
	from := listen(b, "s", "from")
	to := listen(b, "s", "to")
	to.Handle("sink", func(conn net.Conn, _ Peer) { _, _ = io.Copy(io.Discard, conn) })
	conn, err := from.Dial(b.Context(), to.Self(), "sink")
	must(b, err)
	block := make([]byte, 64<<10)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, err := conn.Write(block)
		must(b, err)
	}
}

func BenchmarkThousandClients(b *testing.B) {
	h := newHubs(b)
	for b.Loop() {
		clients := make([]*Client, 1000)
		for i := range clients {
			clients[i] = NewClient(h.dial)
		}
		for _, client := range clients {
			must(b, client.Wait(b.Context()))
			_, err := client.Request(b.Context(), "echo", nil)
			must(b, err)
		}
		for _, client := range clients {
			client.Close()
		}
	}
}
