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

const (
	// streamProtocol carries memberlist's own streams.
	streamProtocol = "gossip"
	// packetBufferSize is ample, since memberlist sends at most 1,400 bytes.
	packetBufferSize = 4 << 10
)

// transport is a memberlist.Transport on the bus's port.
type transport struct {
	gossip     *Gossip
	advertised netip.AddrPort
}

func (t transport) PacketCh() <-chan *memberlist.Packet { return t.gossip.packets }
func (t transport) StreamCh() <-chan net.Conn           { return t.gossip.streams }

// Shutdown leaves the port open, since that belongs to the bus.
func (transport) Shutdown() error { return nil }

func (t transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertised.Addr().AsSlice(), int(t.advertised.Port()), nil
}

func (t transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return time.Now(), err
	}
	socket, _ := t.gossip.config.Bus.Packets()
	_, err = socket.WriteToUDPAddrPort(packet, to)
	if t.gossip.ctx.Err() != nil {
		err = nil // memberlist finishes its last probe after it is shut down, when the port may be closed.
	}
	return time.Now(), err
}

func (t transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.gossip.ctx, timeout)
	defer cancel()
	return t.gossip.config.Bus.Dial(ctx, bus.Peer{Addr: addr}, streamProtocol)
}

// serveStream hands a stream from another node to memberlist.
func (g *Gossip) serveStream(conn net.Conn, _ bus.Peer) {
	select {
	case g.streams <- conn:
	case <-g.ctx.Done():
		_ = conn.Close()
	}
}

// readPackets hands what arrives on the UDP port to memberlist, until gossip or the bus closes.
func (g *Gossip) readPackets() {
	socket, _ := g.config.Bus.Packets()
	buffer := make([]byte, packetBufferSize)
	for g.ctx.Err() == nil {
		n, from, err := socket.ReadFromUDP(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n == 0 {
			continue
		}
		packet := &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}
		select {
		case g.packets <- packet:
		case <-g.ctx.Done():
		}
	}
}
