package importer

// This file carries over the settings that are about the whole cluster.

import (
	"cmp"
	"fmt"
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
	localhost      = "localhost"
)

// writeCluster writes the cluster's name, secret and peers, and finds out whether it is a single machine.
func (c *converter) writeCluster() {
	c.out.set("cluster", c.validName(c.global.useValue("ClusterName")))

	c.singleMachine = len(c.nodes) == 1 && len(c.controllersWithoutJobs()) == 0
	if !c.singleMachine {
		c.out.set("secret", c.secret)
		c.out.comment("Where a node knocks. The cluster is founded once all of these run skerry; " +
			"after that, any one will do.")
		c.out.set("peers", c.peers())
	}
}

// nameLocalhost gives c.thisHost the name of the controller, if there is one. A node called localhost is that machine.
func (c *converter) nameLocalhost() {
	if names, _ := c.controllers(); len(names) > 0 {
		c.thisHost = names[0]
	}
	for _, l := range c.nodeLines {
		if l.head().value == localhost {
			c.differs(fmt.Sprintf("a node takes its host's name, and localhost is taken to be %.70s; "+
				"if it is not, correct the lists of nodes", c.thisHost), l.head())
		}
	}
}

// writeTimes writes the times at the top of the file.
func (c *converter) writeTimes() {
	write := func(key, slurmKey string, least time.Duration) {
		given := c.global.use(slurmKey)
		value := c.seconds(given)
		switch {
		case given != nil && value == 0:
			given.markDropped(key + " cannot be zero or endless, and has its default")
		case given != nil && value < least:
			given.markDropped(fmt.Sprintf("%s is at least %s", key, least))
			value = least
		}
		c.out.set(key, value)
	}
	write("kill_wait", "KillWait", time.Second)
	write("keep_ended", "MinJobAge", time.Second)
	write("node_timeout", "SlurmdTimeout", minNodeTimeout)
}

// writeFirstJobID carries over FirstJobId. How far Slurm has counted since then is in none of its files.
func (c *converter) writeFirstJobID() {
	given := c.global.use("FirstJobId")
	c.out.set("first_job_id", c.number(given))
	c.differs("job ids start over; set first_job_id above Slurm's last, or new jobs overwrite old slurm-ID.out files",
		given)
}

// checkRequeue records how the default for running a job again differs, which it does from both of Slurm's.
func (c *converter) checkRequeue() {
	requeue := c.global.use("JobRequeue")
	if requeue != nil && requeue.value == "0" {
		c.differs("a batch job runs again after its node reboots or it is preempted, unless it says --no-requeue",
			requeue)
		return
	}
	c.differs("a job whose node falls silent runs again only if it says --requeue", requeue)
}

// peers returns the addresses of the first few machines: Slurm's controllers, and then its other nodes. Those that
// were out of service are passed over, since the founding would wait for them.
func (c *converter) peers() []string {
	controllers, addresses := c.controllers()
	for _, n := range c.nodes {
		if len(addresses) < maxPeers && !slices.Contains(controllers, n.name) && isInService(n.line) {
			addresses = append(addresses, n.address)
		}
	}
	if len(addresses) == 0 {
		return []string{c.nodes[0].address}
	}
	return addresses[:min(len(addresses), maxPeers)]
}

// controllers returns the machines that ran slurmctld, and the address at which each is reached.
func (c *converter) controllers() (names, addresses []string) {
	add := func(name, address string) {
		if name != "" && name != localhost {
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

// writeSteps carries over PrologFlags=Contain, which gives every job an extern step.
func (c *converter) writeSteps() {
	flags := c.global.use("PrologFlags")
	if flags == nil {
		return
	}
	if !flags.mentions("Contain") {
		flags.markDropped("a prolog runs on each node before the job starts there")
		return
	}
	c.out.section("[steps]")
	c.out.set("always_extern", true)
	if strings.Contains(flags.value, ",") {
		flags.markDropped("only Contain is carried over")
	}
}
