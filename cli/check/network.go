package check

// This file checks this machine's address and ports, and that the names of nodes can be looked up.

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"skerry/topology"
)

// checkNetwork checks that the machine has an address in the network that the file picks, if it picks one.
func (c *checker) checkNetwork() {
	network, err := netip.ParsePrefix(c.file.Local.Network)
	if err == nil && !hasAddressIn(network) {
		c.fault("ports", "this machine has no address in "+c.file.Local.Network,
			"bring that interface up, or correct network in the file")
	}
}

func hasAddressIn(network netip.Prefix) bool {
	addresses, _ := net.InterfaceAddrs() // Without any, none is in the network.
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		own, err := netip.ParsePrefix(address.String())
		return err == nil && network.Contains(own.Addr())
	})
}

// checkPorts checks that a daemon could listen where and how the file says.
func (c *checker) checkPorts() {
	if web := c.file.Local.Web; web.TLSCert != "" {
		if _, err := tls.LoadX509KeyPair(web.TLSCert, web.TLSKey); err != nil {
			c.fault("ports", "the web listener has no certificate: "+err.Error(),
				"correct tls_cert and tls_key under [web]")
		}
	}
	if c.daemonRuns {
		return // The daemon holds them.
	}
	if !c.isClusterOfOne() {
		c.checkClusterPort(c.file.Local.Port)
	}
	if address := c.file.Local.Web.Listen; address != "" {
		if err := tryTCP(address); err != nil {
			c.fault("ports", err.Error(), "correct listen under [web]")
		}
	}
}

func (c *checker) checkClusterPort(port int) {
	address := ":" + strconv.Itoa(port)
	err := tryTCP(address)
	if err == nil {
		err = tryUDP(address)
	}
	if err != nil {
		remedy := fmt.Sprintf("stop what holds it (ss -tulpn sport = %s), or set another port on every node", address)
		c.fault("ports", err.Error(), remedy)
		return
	}
	c.ok("ports", fmt.Sprintf("%d is free for TCP and UDP", port))
}

func tryTCP(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func tryUDP(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return socket.Close()
}

// checkHostNames looks up the nodes that the file names. The daemons need only the names of the peers, but the tasks
// of a job find each other by the names of their nodes.
func (c *checker) checkHostNames(ctx context.Context) {
	if c.isClusterOfOne() {
		return
	}
	names := c.file.Settings.NamedNodes()
	if !slices.Contains(names, c.nodeName) {
		names = append(names, c.nodeName)
	}
	errs := c.tryEach(ctx, "names", names, lookUpHost)
	names = names[:len(errs)]
	var unknown, loopback []string
	for i, err := range errs {
		switch {
		case errors.Is(err, errLoopback):
			loopback = append(loopback, names[i])
		case err != nil:
			unknown = append(unknown, names[i])
		}
	}
	const why = "; MPI and torchrun find nodes by name"
	if len(unknown) > 0 {
		c.warn("names", "no address was found for "+topology.Compress(unknown)+why,
			"add them to DNS, or to /etc/hosts on every node")
	}
	if len(loopback) > 0 {
		c.warn("names", topology.Compress(loopback)+" resolves to a loopback address"+why,
			"give it its address on the cluster's network in /etc/hosts")
	}
	if len(unknown) == 0 && len(loopback) == 0 {
		c.ok("names", topology.Compress(names)+" can be looked up")
	}
}

// errLoopback is lookUpHost's error for a name whose address no other machine could use.
var errLoopback = errors.New("loopback")

func lookUpHost(ctx context.Context, name string) error {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if err != nil {
		return err
	}
	if addresses[0].IsLoopback() {
		return errLoopback
	}
	return nil
}
