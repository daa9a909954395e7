package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"skerry/node"
	"skerry/topology"
)

// sideBySide is how many lookups or connections are under way at once.
const sideBySide = 32

func (k *checker) checkPorts() {
	local := &k.file.Local
	if network, err := netip.ParsePrefix(local.Network); err == nil {
		assigned, _ := net.InterfaceAddrs() // Without any, none is in the network.
		if !slices.ContainsFunc(assigned, func(a net.Addr) bool {
			prefix, err := netip.ParsePrefix(a.String())
			return err == nil && network.Contains(prefix.Addr())
		}) {
			k.fault("ports", "this machine has no address in "+local.Network, "bring that interface up, or correct network in the file")
		}
	}
	if k.serving { // It holds them.
		return
	}
	if address := ":" + strconv.Itoa(local.Port); local.Secret != nil {
		if err := bindable(address, true); err != nil {
			k.fault("ports", err.Error(), fmt.Sprintf("stop what holds it (ss -tulpn sport = %s), or set another port on every node", address))
		} else {
			k.ok("ports", fmt.Sprintf("%d is free for TCP and UDP", local.Port))
		}
	}
	if local.WebListen != "" {
		if err := bindable(local.WebListen, false); err != nil {
			k.fault("ports", err.Error(), "correct listen under [web]")
		}
	}
}

func bindable(address string, alsoUDP bool) error {
	streams, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer streams.Close()
	if !alsoUDP {
		return nil
	}
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return packets.Close()
}

// each asks one question for each name, side by side. Each has its own time, so none is blamed for another's delay.
func each(ctx context.Context, names []string, ask func(context.Context, string) error) []error {
	answers := make([]error, len(names))
	var asking errgroup.Group
	asking.SetLimit(sideBySide)
	for i, name := range names {
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			answers[i] = ask(ctx, name)
			return nil
		})
	}
	_ = asking.Wait() // The answers hold the errors.
	return answers
}

var errLoopback = errors.New("loopback")

// checkNames is for jobs, whose tasks find each other by the names of their nodes. The daemons need only the peers'.
func (k *checker) checkNames(ctx context.Context) {
	if k.file.Local.Secret == nil {
		return
	}
	names := k.file.Settings.NamedNodes()
	if !slices.Contains(names, k.name) {
		names = append(names, k.name)
	}
	var unknown, looped []string
	for i, err := range each(ctx, names, func(ctx context.Context, name string) error {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		if err == nil && addresses[0].IsLoopback() {
			return errLoopback
		}
		return err
	}) {
		if errors.Is(err, errLoopback) {
			looped = append(looped, names[i])
		} else if err != nil {
			unknown = append(unknown, names[i])
		}
	}
	const why = "; MPI and torchrun find nodes by name"
	if len(unknown) > 0 {
		k.warn("names", "no address was found for "+topology.Compress(unknown)+why, "add them to DNS, or to /etc/hosts on every node")
	}
	if len(looped) > 0 {
		k.warn("names", topology.Compress(looped)+" resolves to a loopback address"+why, "give it its address on the cluster's network in /etc/hosts")
	}
	if len(unknown)+len(looped) == 0 {
		k.ok("names", topology.Compress(names)+" can be looked up")
	}
}

func (k *checker) checkPeers(ctx context.Context) {
	local := &k.file.Local
	var addresses, answered, absent []string
	for _, peer := range local.Peers {
		if _, _, err := net.SplitHostPort(peer); err != nil {
			peer = net.JoinHostPort(strings.Trim(peer, "[]"), strconv.Itoa(local.Port))
		}
		addresses = append(addresses, peer)
	}
	for i, err := range each(ctx, addresses, func(ctx context.Context, address string) error { return node.Probe(ctx, local.Secret, address) }) {
		peer := local.Peers[i]
		_, unresolved := errors.AsType[*net.DNSError](err)
		failed, _ := errors.AsType[*net.OpError](err)
		switch {
		case err == nil:
			answered = append(answered, peer)
		case errors.Is(err, syscall.ECONNREFUSED):
			absent = append(absent, peer)
		case unresolved:
			k.fault("peers", peer+" has no address", "add it to DNS or /etc/hosts, or write its address in peers")
		case errors.Is(err, node.ErrWrongSecret):
			k.fault("peers", peer+" has a different secret", "copy one node's config file to all the others")
		case failed != nil && failed.Op == "dial":
			k.fault("peers", fmt.Sprintf("%s cannot be reached (%v)", peer, failed.Err), "switch it on, and open "+addresses[i]+" in the firewalls, for TCP and UDP")
		case errors.Is(err, node.ErrLargePacketsLost):
			k.fault("peers", fmt.Sprintf("%s runs skerry, but large packets are lost between it and this node", peer),
				"give both machines, and every switch port between them, the same MTU; `ip link` shows it")
		case errors.Is(err, context.DeadlineExceeded):
			k.fault("peers", fmt.Sprintf("%s takes connections but does not answer", addresses[i]),
				"see `systemctl status skerry` there; if another program has the port, correct peers and port in the file")
		default:
			k.fault("peers", fmt.Sprintf("what listens at %s does not answer as skerry does (%v)", addresses[i], err), "stop that program, or correct peers and port in the file")
		}
	}
	if len(answered) > 0 {
		k.ok("peers", "a daemon with this secret answers on "+topology.Compress(answered))
	}
	if len(absent) > 0 {
		k.warn("peers", "no daemon listens on "+topology.Compress(absent), "run `sudo skerry install` there; if it runs already, a firewall rejects its port")
	}
}
