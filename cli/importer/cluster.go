package importer

// This file carries over the settings that are about the whole cluster.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/topology"
)

const (
	// maxPeers is how many peers are listed. All of them must be up for the cluster's first start, so they are few.
	maxPeers = 3
	// minNodeTimeout is the least node_timeout that is written, whatever SlurmdTimeout was.
	minNodeTimeout = 10 * time.Second
)

// writeCluster writes the cluster's name, secret and peers, and finds out whether it is a single machine.
func (c *converter) writeCluster() {
	c.out.set("cluster", c.validName(c.global.useValue("ClusterName")))

	peers := c.peers()
	c.singleMachine = len(peers) == 1
	if !c.singleMachine {
		c.out.set("secret", c.secret)
		c.out.comment("Where a node knocks. The cluster is founded once all of these run skerry; " +
			"after that, any one will do.")
		c.out.set("peers", peers)
	}
}

// writeTimes writes the other keys at the top of the file.
func (c *converter) writeTimes() {
	c.out.set("kill_wait", c.seconds(c.global.use("KillWait")))
	c.out.set("keep_ended", c.seconds(c.global.use("MinJobAge")))
	if timeout := c.seconds(c.global.use("SlurmdTimeout")); timeout > 0 {
		c.out.set("node_timeout", max(timeout, minNodeTimeout))
	}
}

// peers returns the addresses of the first few machines: Slurm's controllers, and then its other nodes.
func (c *converter) peers() []string {
	controllers, addresses := c.controllers()
	for _, n := range c.nodes {
		if len(addresses) < maxPeers && !slices.Contains(controllers, n.name) {
			addresses = append(addresses, n.address)
		}
	}
	return addresses[:min(len(addresses), maxPeers)]
}

// controllers returns the machines that ran slurmctld, and the address at which each is reached.
func (c *converter) controllers() (names, addresses []string) {
	add := func(name, address string) {
		if name != "" && name != "localhost" {
			names = append(names, topology.ShortName(name))
			addresses = append(addresses, cmp.Or(address, name))
		}
	}
	// Unlike other keys, each SlurmctldHost counts. Its value is NAME or NAME(ADDRESS).
	for _, s := range c.global {
		if s.hasKey("SlurmctldHost") {
			s.used = true
			name, address, _ := strings.Cut(strings.TrimSuffix(s.value, ")"), "(")
			add(name, address)
		}
	}
	// Older releases of Slurm had these keys instead.
	add(c.global.useValue("ControlMachine"), c.global.useValue("ControlAddr"))
	add(c.global.useValue("BackupController"), c.global.useValue("BackupAddr"))
	return c.spelling.Respell(names), addresses
}

// writeScheduling writes the [scheduling] table, if Slurm's policy differs from skerry's default.
func (c *converter) writeScheduling() {
	schedulerType := c.global.useValue("SchedulerType")
	priorityType := c.global.useValue("PriorityType")

	var keys tomlWriter
	switch {
	case strings.HasSuffix(schedulerType, "builtin"): // Slurm did not backfill.
		keys.set("order", "fcfs")
	case strings.HasSuffix(priorityType, "basic"): // Slurm backfilled, and ranked jobs by their age alone.
		keys.set("order", "easy")
	}
	keys.set("cpus_per_gpu", c.number(c.global.use("DefCpuPerGPU")))
	c.out.table("[scheduling]", keys.String())
}

// writeSteps carries over PrologFlags=Contain, which gives every job an extern step.
func (c *converter) writeSteps() {
	flags := c.global.use("PrologFlags")
	if flags == nil {
		return
	}
	if !strings.Contains(strings.ToLower(flags.value), "contain") {
		flags.markDropped("a prolog runs on each node before the job starts there")
		return
	}
	c.out.section("[steps]")
	c.out.set("always_extern", true)
	if strings.Contains(flags.value, ",") {
		flags.markDropped("only Contain is carried over")
	}
}
