package tcpowner

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestBothWaysFindASocketsOwner(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skipf("loopback lacks this address: %v", err)
			}
			defer listener.Close()
			to := listener.Addr().(*net.TCPAddr).AddrPort()
			found, err := Listeners(to.Port())
			if err != nil || len(found) != 1 || found[0].Local != to || int(found[0].UID) != os.Getuid() {
				t.Errorf("the listeners are %+v (%v)", found, err)
			}

			conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
			if err != nil {
				t.Fatal(err)
			}
			from := conn.LocalAddr().(*net.TCPAddr).AddrPort()
			check := func(what string, from netip.AddrPort, hasOwner bool) {
				for _, owner := range []func(from, to netip.AddrPort) (uint32, error){Peer, peerFromProc} {
					uid, err := owner(from, to)
					if (err == nil) != hasOwner || hasOwner && int(uid) != os.Getuid() {
						t.Errorf("%s has uid %d (%v)", what, uid, err)
					}
				}
			}
			check("a connection", from, true)
			check("a listener", to, false)
			_ = conn.CloseWrite()
			check("a connection that has sent all it has", from, true)
			_ = conn.Close()
			check("a closed connection", from, false)
		})
	}
}
