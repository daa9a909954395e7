package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/manager"
	"skerry/cli/sandbox/shape"
	"skerry/cli/sandbox/stage"
	"skerry/node/config"
)

const (
	// maxPeers is how many nodes the config file lists for the others to join.
	maxPeers = 3

	// The daemons' ports are below those that the kernel gives to outgoing connections, since one of those could take
	// a port between its test here and the daemon's start.
	firstPort = 10_000
	portCount = 20_000
	// triesPerPort bounds the search on a machine where few of them are free.
	triesPerPort = 100
)

// startFlags are the options of both ways to start a sandbox.
func startFlags() []cli.Flag {
	return append(shape.Flags(),
		&cli.DurationFlag{Name: "start-delay", Usage: "keep every new job pending for this `TIME`, such as 2s"},
		&cli.DurationFlag{Name: "accounting-lag", Usage: "have sacct show the state of this `TIME` ago, such as 5s"},
		&cli.StringFlag{Name: "web", Usage: "serve the web page and the REST routes on `HOST:PORT`, with signing in"},
	)
}

func startCommand() *cli.Command {
	return &cli.Command{
		Name:      "start",
		Usage:     "start a sandbox in a new or empty directory, and return when it is ready",
		ArgsUsage: "DIR",
		Flags:     startFlags(),
		Action:    runStart,
	}
}

func runStart(ctx context.Context, cmd *cli.Command) error {
	dir, err := operand(cmd)
	if err != nil {
		return err
	}
	planned, err := planFromFlags(cmd)
	if err != nil {
		return err
	}
	if killed, err := home.Find(dir); err == nil && !killed.IsLive() { // Its files and jobs are in the way.
		if err := stop(ctx, killed, false); err != nil {
			return err
		}
	}
	attributes, isolated := findIsolation()
	planned.record.Isolated = isolated
	_, err = planned.start(ctx, dir, attributes)
	return err
}

// findIsolation returns the attributes that start a process in namespaces or, if there is no way, without them.
func findIsolation() (attributes syscall.SysProcAttr, isolated bool) {
	if found := stage.FindIsolation(); found != nil {
		return *found, true
	}
	note("user namespaces are not allowed here, so the nodes share this machine's host name " +
		"and their own names do not resolve; $SLURMD_NODENAME tells them apart")
	return syscall.SysProcAttr{}, false
}

// plan is the sandbox that the user asked for.
type plan struct {
	shape  *shape.Shape
	record home.Record
	// web is the address of the page, or empty.
	web string
}

func planFromFlags(cmd *cli.Command) (*plan, error) {
	for _, name := range []string{"start-delay", "accounting-lag"} {
		if length := cmd.Duration(name); length < 0 || length > maxDuration {
			return nil, fmt.Errorf("--%s takes a time such as 2s, up to a day", name)
		}
	}
	cluster, err := shape.FromFlags(cmd)
	if err != nil {
		return nil, err
	}
	for _, line := range cluster.Notes {
		note("%s", line)
	}
	addresses, err := freeAddresses(len(cluster.Nodes))
	if err != nil {
		return nil, err
	}
	planned := &plan{shape: cluster}
	if cmd.IsSet("web") {
		planned.web, err = webAddress(cmd.String("web"))
		if err != nil {
			return nil, err
		}
	}
	planned.record.StartDelay = cmd.Duration("start-delay")
	planned.record.AccountingLag = cmd.Duration("accounting-lag")
	for i, name := range cluster.Nodes {
		planned.record.Nodes = append(planned.record.Nodes, home.Node{Name: name, Address: addresses[i]})
	}
	return planned, nil
}

// start returns when the sandbox is ready. An ending signal makes it fail. After an error, nothing of it remains.
func (p *plan) start(ctx context.Context, dir string, attributes syscall.SysProcAttr) (home.Home, error) {
	untilSignal, stopCatching := signal.NotifyContext(ctx, endingSignals()...)
	defer stopCatching()
	h, lock, err := home.Create(dir, &p.record)
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(h.ConfigFile(), []byte(p.configFile(h)), 0o600); err != nil {
		return "", errors.Join(err, lock.Close(), h.Remove(&p.record, false))
	}
	if err := manager.Start(untilSignal, h, lock, attributes); err != nil {
		p.cleanUp(ctx, h)
		return "", err
	}
	if p.web != "" {
		note("the web page and the REST routes are at http://%s/ (`skerry web` signs you in)", p.web)
	}
	return h, nil
}

// cleanUp only notes a failure, since the command's exit status is that of its start or of the user's program.
func (p *plan) cleanUp(ctx context.Context, h home.Home) {
	if err := manager.Stop(ctx, h, &p.record, false); err != nil {
		note("cleaning up: %v", err)
	}
}

func (p *plan) configFile(h home.Home) string {
	site := shape.Site{Cluster: h.Cluster(), Scratch: h.Scratch(), Web: p.web}
	if nodes := p.record.Nodes; len(nodes) > 1 {
		site.Secret = config.NewSecret()
		for _, n := range nodes[:min(maxPeers, len(nodes))] {
			site.Peers = append(site.Peers, n.Address)
		}
	}
	return p.shape.ConfigFile(site)
}

// freeAddresses picks different addresses on loopback that are free for both TCP and UDP. A port is unguarded until its
// daemon listens, and again after a crash. So each sandbox has one of loopback's millions of addresses to itself.
func freeAddresses(count int) ([]string, error) {
	randomByte := func() byte { return byte(1 + rand.IntN(254)) }
	host := netip.AddrFrom4([4]byte{127, randomByte(), randomByte(), randomByte()})
	if err := checkReachable(host); err != nil {
		return nil, err
	}
	var addresses []string
	var lastErr error
	for range triesPerPort * count {
		address := netip.AddrPortFrom(host, uint16(firstPort+rand.IntN(portCount))).String()
		if slices.Contains(addresses, address) {
			continue
		}
		if err := tryAddress(address); err != nil {
			lastErr = err
			continue
		}
		addresses = append(addresses, address)
		if len(addresses) == count {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("finding free ports on loopback: %w", lastErr)
}

// checkReachable finds out if loopback is down, as in a new network namespace. Daemons could listen there, but would
// never meet. Dialling with UDP only looks for a route, and sends nothing.
func checkReachable(host netip.Addr) error {
	conn, err := net.Dial("udp", netip.AddrPortFrom(host, firstPort).String())
	if err != nil {
		return fmt.Errorf("the sandbox needs loopback (%w); bring it up with `ip link set lo up`", err)
	}
	return conn.Close()
}

func tryAddress(address string) error {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}
