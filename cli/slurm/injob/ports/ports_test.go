package ports

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"skerry/internal/tcpowner"
)

// forwardTo returns the local address of a port, and what its forwarder reports.
func forwardTo(t *testing.T, port uint16, uidOffset uint32) (string, <-chan error) {
	near, far := net.Pipe()
	go func() { _ = Serve(far) }() // A failure shows at the near end.
	t.Cleanup(func() { _ = near.Close() })
	forwarder, err := Connect(near, port)
	if err != nil || !forwarder.SameNetwork {
		t.Fatalf("got %+v (%v)", forwarder, err)
	}
	forwarder.uid += uidOffset
	reports := make(chan error, 1)
	local, err := forwarder.Listen(0, func(err error) { reports <- err })
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", local), reports
}

// startEcho serves each connection by reading all of it, and only then sending that back.
func startEcho(t *testing.T) (net.Listener, uint16) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				request, _ := io.ReadAll(conn)
				_, _ = conn.Write(request)
			}()
		}
	}()
	return listener, addressOf(listener.Addr()).Port()
}

func exchange(t *testing.T, address string, request []byte) []byte {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return nil
	}
	defer conn.Close()
	_, _ = conn.Write(request) // A refusal shows in the reply.
	_ = conn.(*net.TCPConn).CloseWrite()
	reply, _ := io.ReadAll(conn)
	return reply
}

func TestMoreConnectionsThanTheLimitAreAllCarried(t *testing.T) {
	_, port := startEcho(t)
	address, _ := forwardTo(t, port, 0)
	var clients sync.WaitGroup
	for i := range MaxConnections + 10 {
		request := fmt.Append(nil, "request ", i)
		if i == 0 {
			request = bytes.Repeat(request, 200_000)
		}
		clients.Go(func() {
			if reply := exchange(t, address, request); !bytes.Equal(reply, request) {
				t.Errorf("connection %d got %d bytes of %d", i, len(reply), len(request))
			}
		})
	}
	clients.Wait()
}

func TestARefusedConnectionIsClosedAndReported(t *testing.T) {
	listener, port := startEcho(t)
	check := func(uidOffset uint32, want string) {
		address, reports := forwardTo(t, port, uidOffset)
		reply := exchange(t, address, []byte("token"))
		if report := <-reports; len(reply) > 0 || !strings.Contains(report.Error(), want) {
			t.Errorf("got %q, and the report %q", reply, report)
		}
	}
	check(1, "another user")
	_ = listener.Close()
	check(0, "nothing listens")
}

func TestOnlyTheUsersOwnListenersAreReached(t *testing.T) {
	const own, other = 1000, 1001
	at := func(ip string, uid uint32) tcpowner.Socket {
		return tcpowner.Socket{Local: netip.AddrPortFrom(netip.MustParseAddr(ip), 80), UID: uid}
	}
	for want, listeners := range map[string][]tcpowner.Socket{
		"[127.0.0.1:80]":          {at("0.0.0.0", own), at("::1", other)},
		"[[::1]:80 127.0.0.1:80]": {at("::", own)},
		"[[::1]:80]":              {at("127.0.0.1", other), at("::", own)},
		"[192.0.2.7:80]":          {at("127.0.0.1", other), at("192.0.2.7", own)},
		"[]":                      {at("127.0.0.1", other)},
	} {
		got, err := ownAddresses(listeners, 80, own)
		if fmt.Sprint(got) != want || (err != nil) != (len(got) == 0) {
			t.Errorf("%v gives %v (%v), want %s", listeners, got, err, want)
		}
	}
}
