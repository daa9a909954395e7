package importer

// This file turns Slurm's NodeName lines into [[nodes]] tables. Their GPUs are the job of gpus.go.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/topology"
)

// node is one of the nodes that a NodeName line defines.
type node struct {
	name     string
	address  string // This is used only if the node is listed as a peer.
	features []string
	line     line // The defaults have been applied to it. All the nodes of a line share its settings.
}

// readNodes sets c.nodes, c.spelling and c.nodesByFeature.
func (c *converter) readNodes() {
	var allNames []string
	seen := map[string]bool{} // Its keys are in lower case.
	c.nodesByFeature = map[string][]string{}
	for _, l := range c.applyDefaults(c.nodeLines) {
		names := c.hosts(l.head())
		if len(names) == 0 {
			c.fail(l.head().errorf("it names no node"))
		}
		if len(c.nodes)+len(names) > topology.MaxHosts {
			c.fail(l.head().errorf("there are over %d nodes", topology.MaxHosts))
			return
		}
		if !c.charge(len(names)*l.sharedSize(), l.head()) {
			return
		}
		addresses := c.addressesOf(l, names)
		features := splitFeatures(l.useValue("Feature", "Features"))

		for i, name := range names {
			if seen[strings.ToLower(name)] {
				c.fail(l.head().errorf("%s is defined twice; keep one line for it", name))
			}
			seen[strings.ToLower(name)] = true
			c.nodes = append(c.nodes, &node{
				name:     name,
				address:  addresses[i],
				features: features,
				line:     l,
			})
		}
		for _, feature := range features {
			c.nodesByFeature[feature] = append(c.nodesByFeature[feature], names...)
		}
		allNames = append(allNames, names...)
	}
	c.spelling = topology.NewSpelling(allNames)
}

// addressesOf returns an address for each of the nodes that a line names.
func (c *converter) addressesOf(l line, names []string) []string {
	if c.forModel {
		return names
	}
	hostNames := l.use("NodeHostname")
	if hostNames != nil && !slices.Equal(c.hosts(hostNames), names) {
		hostNames.markDropped("a node takes its host's name; to keep the NodeName, start it with `skerry serve --name`")
	}
	nodeAddr := l.use("NodeAddr")
	list := cmp.Or(nodeAddr, hostNames, l.head())
	// A list that is malformed or of another length is no error, since a name will do as a peer's address.
	addresses, _ := c.expand(list.value, list)
	if len(addresses) != len(names) || slices.Contains(addresses, localhost) {
		return names
	}
	return addresses
}

func splitFeatures(list string) []string {
	return strings.FieldsFunc(list, func(char rune) bool { return char == ',' || char == ' ' })
}

// writeNodes writes a table that holds for all nodes, one for each kind of node, and one for the controllers.
func (c *converter) writeNodes() {
	keysOfAllNodes := c.keysOfAllNodes()
	c.out.table("[[nodes]]", keysOfAllNodes)
	c.writeKindsOfNode()
	c.writeControllersWithoutJobs(keysOfAllNodes)
}

// writeKindsOfNode writes one table for all nodes whose keys come out the same, whichever lines defined them.
func (c *converter) writeKindsOfNode() {
	gres := c.readGres()
	var kinds []string
	namesByKind := map[string][]string{}
	for _, n := range c.nodes {
		keys := c.keysOfNode(n, gres)
		if !c.charge(len(keys), n.line.head()) {
			return
		}
		if keys == "" && !c.forModel {
			continue
		}
		if namesByKind[keys] == nil {
			kinds = append(kinds, keys)
		}
		namesByKind[keys] = append(namesByKind[keys], n.name)
	}
	for _, keys := range kinds {
		c.out.section("[[nodes]]")
		c.out.set("names", topology.Compress(namesByKind[keys]))
		c.out.WriteString(keys)
	}
}

// controllersWithoutJobs returns the machines that ran slurmctld and were not nodes.
func (c *converter) controllersWithoutJobs() []string {
	isNode := func(name string) bool {
		_, found := c.spelling.Find(name)
		return found
	}
	names, _ := c.controllers()
	return slices.DeleteFunc(names, isNode)
}

// writeControllersWithoutJobs keeps jobs off those machines, and the commands that Slurm ran only on nodes.
func (c *converter) writeControllersWithoutJobs(keysOfAllNodes string) {
	names := c.controllersWithoutJobs()
	if len(names) == 0 {
		return
	}
	c.out.section("[[nodes]]")
	c.out.comment("These run no jobs. Add your login nodes: a machine that no table names offers all that it has.")
	c.out.set("names", topology.Compress(names))
	c.out.WriteString("cpus = 0\n") // The method set would leave out a zero.
	for _, key := range []string{"health_command", "reboot_command"} {
		if strings.Contains(keysOfAllNodes, key+" = ") {
			c.out.WriteString(key + " = \"\"\n")
		}
	}
}

// keysOfAllNodes returns the TOML for the settings that Slurm has once, and skerry has for each node.
func (c *converter) keysOfAllNodes() string {
	var keys tomlWriter
	setPath := func(key, slurmKey string) {
		path := c.global.use(slurmKey)
		if path == nil || path.value == "" {
			return
		}
		hasWildcard := strings.ContainsAny(path.value, "*?[")
		if hasWildcard || !strings.HasPrefix(path.value, "/") {
			path.markDropped(key + " is not set, since it takes one absolute path; give it one under [[nodes]]")
			return
		}
		keys.set(key, path.value)
	}
	setPath("prolog", "Prolog")
	setPath("epilog", "Epilog")
	setPath("scratch", "TmpFS")

	// Without an interval, Slurm does not repeat the check.
	healthCheck := c.global.use("HealthCheckProgram")
	if interval := c.seconds(c.global.use("HealthCheckInterval")); healthCheck != nil && interval > 0 {
		keys.set("health_command", healthCheck.value)
		keys.set("health_interval", interval)
		c.differs("a node takes no work while its health_command fails, where Slurm ignored the exit status",
			healthCheck)
	} else if healthCheck != nil {
		healthCheck.markDropped("it had no HealthCheckInterval; health_command under [[nodes]] would run it regularly")
	}

	reboot := c.global.use("RebootProgram")
	if reboot != nil && c.global.find("SlurmctldParameters").mentions("reboot_from_controller") {
		reboot.markDropped("it ran on the controller; give [[nodes]] a reboot_command that a node runs for itself")
	} else if reboot != nil {
		keys.set("reboot_command", reboot.value)
	}
	if c.memory.swapPercent > 0 {
		keys.set("swap", fmt.Sprintf("%d%%", c.memory.swapPercent))
	}
	return keys.String()
}

// keysOfNode returns the TOML that describes one node. What its line does not say is left out, and so is detected.
func (c *converter) keysOfNode(n *node, gres gresConf) string {
	var keys tomlWriter
	cpus, cpusAreCores := c.cpusOf(n.line)
	keys.set("cpus", cpus)
	if cpusAreCores {
		keys.set("smt", "cores")
	}
	keys.set("memory", c.memoryOf(n.line))
	keys.set("gpus", c.gpusOf(n, gres))
	if resources := countedResources(n.line.use("Gres")); len(resources) > 0 {
		keys.WriteString("resources = " + resources.inline() + "\n")
	}
	keys.set("features", n.features)
	c.checkNodeState(n.line)
	return keys.String()
}

// cpusOf returns how many CPUs a node's line offers to jobs, or zero if it does not say. It also reports whether the
// line counts cores as CPUs although each has several threads.
func (c *converter) cpusOf(l line) (cpus int, cpusAreCores bool) {
	boards := c.number(l.use("Boards"))
	socketsPerBoard := c.number(l.use("SocketsPerBoard"))
	sockets := c.number(l.use("Sockets"))
	coresPerSocket := c.number(l.use("CoresPerSocket"))
	threadsPerCore := c.number(l.use("ThreadsPerCore"))
	cpus = c.number(l.use("CPUs", "Procs"))
	systemCores := c.number(l.use("CoreSpecCount"))

	if socketsPerBoard > 0 {
		sockets = max(1, boards) * socketsPerBoard
	}
	statesCores := sockets > 0 || coresPerSocket > 0
	cores := max(1, sockets) * max(1, coresPerSocket)
	cpusPerCore := max(1, threadsPerCore)
	if cpus == 0 && (statesCores || threadsPerCore > 0) {
		cpus = cores * cpusPerCore
	}
	cpusAreCores = statesCores && threadsPerCore > 1 && cpus == cores
	if cpusAreCores {
		cpusPerCore = 1
	}
	c.offersThreads = c.offersThreads || cpusPerCore > 1
	if systemCPUs := systemCores * cpusPerCore; cpus > systemCPUs {
		cpus -= systemCPUs
	}
	return cpus, cpusAreCores
}

// memoryOf returns how much memory a node's line offers to jobs, or "" if it does not say.
func (c *converter) memoryOf(l line) string {
	const slurmDefault = 1 // Slurm assumes one megabyte if RealMemory is not set.
	total := c.number(l.use("RealMemory"))
	forSystem := c.number(l.use("MemSpecLimit"))
	megabytes := total - forSystem
	if megabytes <= slurmDefault {
		return ""
	}
	return formatMegabytes(megabytes)
}

// isInService reports whether the State of a node's line lets it run jobs.
func isInService(l line) bool {
	state := l.use("State")
	return state == nil || state.value == "" || state.mentions("UNKNOWN", "IDLE")
}

func (c *converter) checkNodeState(l line) {
	if !isInService(l) {
		c.differs("these nodes are listed and take work once skerry runs on them, and not before; "+
			"keep one out of service with scontrol update State=DRAIN", l.find("State"))
	}
}
