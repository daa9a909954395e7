package lab

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"skerry/node/config"
)

// These apply where Options has a zero.
const (
	defaultHostCount = 4
	defaultCPUs      = 8
	defaultMemoryMB  = 16000
)

// configFile is the one config file of all hosts, within Network.Dir.
const configFile = "etc/skerry.toml"

// gateScript is the command `gate FILE`, with which a job waits until the test lets it go on.
const gateScript = `#!/bin/sh
# Returns once the file exists.
until [ -e "$1" ]; do sleep 0.05; done
`

// Options describes a cluster. The zero value gives the hosts n1 to n4, which pretend to have 8 CPUs and 16000 MB each.
type Options struct {
	Hosts    []string
	CPUs     int
	MemoryMB int
	// Top is more lines for the top of the config file, before any table.
	Top string
	// Nodes is more lines for the [[nodes]] table that applies to every host.
	Nodes string
	// Tables is more lines for the end of the config file.
	Tables string
	// Unstarted leaves the daemons for the test to start.
	Unstarted bool
}

// Cluster is a network whose hosts have skerry, Slurm's command names and one config file, etc/skerry.toml.
type Cluster struct {
	*Network
	// Name is random, so that the cgroups and scratch directories of parallel tests do not meet.
	Name string

	// configuredHosts lists the hosts that the config file was last written for.
	configuredHosts []string
	secret          string

	// mu guards daemons, which holds the latest daemon that was started on each host, by the host's name.
	mu      sync.Mutex
	daemons map[string]*daemon
}

// Names returns so many host names, from n1 up.
func Names(count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("n", i+1))
	}
	return names
}

// Start makes a cluster, and takes it down when the test ends. Unless the options say otherwise, it starts the daemons
// and waits until every node is idle.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Hosts == nil {
		options.Hosts = Names(defaultHostCount)
	}
	c := &Cluster{
		Network: NewNetwork(t, options.Hosts...),
		Name:    "lab" + strings.ToLower(rand.Text()[:8]),
		secret:  config.NewSecret(),
		daemons: map[string]*daemon{},
	}
	t.Cleanup(c.tearDown)
	requireNoError(t, os.Symlink(Binary(t), c.Path("bin/skerry")))
	c.hosts[0].Must("skerry link " + c.Path("bin"))
	c.Write("bin/gate", gateScript)
	c.Configure(options)
	if !options.Unstarted {
		c.StartDaemons()
		c.AwaitIdle()
	}
	return c
}

// Configure writes the config file anew, and tells no daemon. If the options name no hosts, they stay as they were.
func (c *Cluster) Configure(options Options) {
	c.t.Helper()
	if options.Hosts != nil {
		c.configuredHosts = options.Hosts
	}
	const format = `cluster = %q
pretend_hardware = true
%s
%s

[[nodes]]
cpus = %d
memory = "%dM"
%s

%s
`
	cpus := cmp.Or(options.CPUs, defaultCPUs)
	memoryMB := cmp.Or(options.MemoryMB, defaultMemoryMB)
	text := fmt.Sprintf(format, c.Name, c.secretAndPeers(), options.Top, cpus, memoryMB, options.Nodes, options.Tables)
	requireNoError(c.t, os.WriteFile(c.Path(configFile), []byte(text), 0o600))
}

// secretAndPeers returns the lines of the config file by which the nodes find each other. A lone host needs none.
func (c *Cluster) secretAndPeers() string {
	const maxPeers = 3
	if len(c.configuredHosts) <= 1 {
		return ""
	}
	peers := c.configuredHosts[:min(maxPeers, len(c.configuredHosts))]
	return fmt.Sprintf("secret = %q\npeers = %q", c.secret, strings.Join(peers, ","))
}

// AwaitIdle waits until every host is an idle node.
func (c *Cluster) AwaitIdle() {
	c.t.Helper()
	c.hosts[0].Becomes("sinfo -h -N -r -t idle -o %N | sort -u | wc -l", strconv.Itoa(len(c.hosts)))
}

// Status is the part of `skerry status --json` that says which nodes hold the state.
type Status struct {
	Leader string   `json:"leader"`
	Voters []string `json:"voters"`
}

// AwaitLeader waits until the named host sees at least so many voters, and a leader that is not among the excluded.
func (c *Cluster) AwaitLeader(from string, voters int, excluded ...string) Status {
	c.t.Helper()
	var status Status
	Eventually(c.t, func() error {
		result := c.Host(from).Run("skerry status --json")
		status = Status{}
		err := json.Unmarshal([]byte(result.Stdout), &status)
		hasWantedLeader := status.Leader != "" && !slices.Contains(excluded, status.Leader)
		if err != nil || !hasWantedLeader || len(status.Voters) < voters {
			return fmt.Errorf("want a leader other than %v, with %d voters; got %s", excluded, voters, result)
		}
		return nil
	})
	return status
}

// Other returns the name of the first host that is none of these.
func (c *Cluster) Other(names ...string) string {
	c.t.Helper()
	for _, h := range c.hosts {
		if !slices.Contains(names, h.Name) {
			return h.Name
		}
	}
	c.t.Fatalf("there is no host other than %v", names)
	return ""
}
