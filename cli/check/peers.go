package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"skerry/bus"
	"skerry/topology"
)

// checkPeers connects to each of the file's peers as a daemon would.
func (c *checker) checkPeers(ctx context.Context) {
	local := &c.file.Local
	var addresses []string
	for _, peer := range local.Peers {
		addresses = append(addresses, peerAddress(peer, local.Port))
	}
	probe := func(ctx context.Context, address string) error { return bus.Probe(ctx, local.Secret, address) }

	var answered, notStarted []string
	for i, err := range c.tryEach(ctx, "peers", addresses, probe) {
		peer := local.Peers[i]
		switch {
		case err == nil:
			answered = append(answered, peer)
		case errors.Is(err, syscall.ECONNREFUSED):
			notStarted = append(notStarted, peer)
		default:
			what, remedy := explainProbe(peer, addresses[i], err)
			c.fault("peers", what, remedy)
		}
	}
	if len(answered) > 0 {
		c.ok("peers", "a daemon with this secret answers on "+topology.Compress(answered))
	}
	if len(notStarted) > 0 { // This is no fault, since some node has to be the first to start.
		c.warn("peers", "no daemon listens on "+topology.Compress(notStarted),
			"run `sudo skerry install` there; if it runs already, a firewall rejects its port")
	}
}

// peerAddress adds the cluster's port to a peer that is given without one.
func peerAddress(peer string, port int) string {
	if _, _, err := net.SplitHostPort(peer); err == nil {
		return peer
	}
	host := strings.Trim(peer, "[]") // An IPv6 address may be in brackets already.
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// explainProbe words the failure of a probe of a peer.
func explainProbe(peer, address string, err error) (what, remedy string) {
	_, isUnresolved := errors.AsType[*net.DNSError](err)
	networkErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case isUnresolved:
		what = peer + " has no address"
		remedy = "add it to DNS or /etc/hosts, or write its address in peers"
	case errors.Is(err, bus.ErrWrongSecret):
		what = peer + " has a different secret"
		remedy = "copy one node's config file to all the others"
	case networkErr != nil && networkErr.Op == "dial":
		what = fmt.Sprintf("%s cannot be reached (%v)", peer, networkErr.Err)
		remedy = "switch it on, and open " + address + " in the firewalls, for TCP and UDP"
	case errors.Is(err, bus.ErrLargePacketsLost):
		what = peer + " runs skerry, but large packets are lost between it and this node"
		remedy = "give both machines, and every switch port between them, the same MTU; `ip link` shows it"
	case errors.Is(err, context.DeadlineExceeded):
		what = address + " takes connections but does not answer"
		remedy = "see `systemctl status skerry` there; " +
			"if another program has the port, correct peers and port in the file"
	default:
		what = fmt.Sprintf("what listens at %s does not answer as skerry does (%v)", address, err)
		remedy = "stop that program, or correct peers and port in the file"
	}
	return what, remedy
}
