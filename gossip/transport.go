package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"skerry/bus"
)

const streamProtocol = "gossip"

// transport runs memberlist on the bus's port.
type transport struct {
	g    *Gossip
	addr netip.AddrPort
}

func (t transport) PacketCh() <-chan *memberlist.Packet { return t.g.packets }
func (t transport) StreamCh() <-chan net.Conn           { return t.g.streams }
func (transport) Shutdown() error                       { return nil }

func (t transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.addr.Addr().AsSlice(), int(t.addr.Port()), nil
}

func (t transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		socket, _ := t.g.config.Bus.Packets()
		_, err = socket.WriteToUDPAddrPort(packet, to)
	}
	return time.Now(), err
}

func (t transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.g.ctx, timeout)
	defer cancel()
	return t.g.config.Bus.Dial(ctx, bus.Peer{Addr: addr}, streamProtocol)
}

func (g *Gossip) serveStream(conn net.Conn, _ bus.Peer) {
	select {
	case g.streams <- conn:
	case <-g.ctx.Done():
		_ = conn.Close()
	}
}

func (g *Gossip) readPackets() {
	socket, _ := g.config.Bus.Packets()
	buffer := make([]byte, 4<<10) // memberlist sends at most 1,400 bytes.
	for g.ctx.Err() == nil {
		n, from, err := socket.ReadFromUDP(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n == 0 {
			continue
		}
		select {
		case g.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-g.ctx.Done():
		}
	}
}
