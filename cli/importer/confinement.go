package importer

// This file works out what Slurm gave a job and held it to, from the plugins of slurm.conf and from cgroup.conf.
// Slurm enforces nothing unless it is told to, and skerry enforces everything.

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// minMemoryPerCPU is the least number of megabytes that default_memory and max_memory take.
const minMemoryPerCPU = 10

// memoryRules is what Slurm did about the memory of jobs in the whole cluster.
type memoryRules struct {
	// isEnforced says that a job was stopped at the memory that it had booked. The other fields are zero if not.
	isEnforced bool
	// defaultPerCPU is in megabytes, and zero if none is set.
	defaultPerCPU int
	swapPercent   int
	// maxPerCPU holds in the partitions that have none of their own. It may be nil.
	maxPerCPU *setting
}

// constrains reports whether a key of cgroup.conf says yes, and the plugin that reads it is loaded.
func (c *converter) constrains(key string) bool {
	return isYes(c.cgroup.useValue(key)) && c.global.find("TaskPlugin").mentions("cgroup")
}

// writeDefaultMemory sets c.memory, and writes the key at the top of the file.
func (c *converter) writeDefaultMemory() {
	parameters := c.global.use("SelectTypeParameters")
	isBooked := parameters.mentions("memory") || parameters == nil && !c.global.find("SelectType").mentions("linear")
	constrainsRAM := c.constrains("ConstrainRAMSpace")
	constrainsSwap := c.constrains("ConstrainSwapSpace") // This holds a job to its memory too.
	isPolled := c.global.find("JobAcctGatherParams").mentions("OverMemoryKill") ||
		isYes(c.global.useValue("MemLimitEnforce"))
	allowedSwap := c.cgroup.use("AllowedSwapSpace")

	if !isBooked || !constrainsRAM && !constrainsSwap && !isPolled {
		c.writeNoDefaultMemory(isBooked, parameters)
		return
	}
	c.memory = memoryRules{isEnforced: true, defaultPerCPU: c.defaultMemoryOf(c.global)}
	c.out.set("default_memory", formatMegabytes(c.memory.defaultPerCPU))
	if constrainsSwap {
		c.memory.swapPercent = c.percent(allowedSwap)
	} else {
		c.differs("a job at its memory is killed, where it could swap; swap under [[nodes]] allows some",
			c.cgroup.find("ConstrainSwapSpace"))
	}
	c.memory.maxPerCPU = c.global.use("MaxMemPerCPU")
}

func (c *converter) writeNoDefaultMemory(isBooked bool, parameters *setting) {
	c.out.set("default_memory", "none")
	cause := parameters
	if isBooked {
		cause = c.cgroup.find("ConstrainRAMSpace")
	}
	c.differs("a job that names its memory now books it and is killed past it, which Slurm did not do; "+
		`one that names none books none and is not capped, as default_memory = "none" says`, cause)
	if isBooked && len(c.cgroup) == 0 && c.global.find("TaskPlugin").mentions("cgroup") {
		c.differs("no cgroup.conf beside slurm.conf has a setting, so Slurm is taken to have enforced nothing; " +
			"if the cluster has one, copy it there and import again")
	}
	for _, s := range c.settings {
		if keyHasPrefix(s, "defmemper maxmemper") {
			s.markDropped("default and maximum sizes of memory are left out, since Slurm held no job to them and " +
				"skerry would; their keys are default_memory and a partition's max_memory")
		}
	}
}

// defaultMemoryOf returns the megabytes for each CPU of a job that names none, or zero if the line does not say.
func (c *converter) defaultMemoryOf(l line) int {
	chosen := l.use("DefMemPerCPU", "DefMemPerNode")
	megabytes := c.memoryPerCPU(chosen)
	if megabytes > 0 && chosen.hasKey("DefMemPerNode") {
		c.differs("default_memory is for each CPU, so a job of several CPUs that names no memory books more", chosen)
	}
	return megabytes
}

// memoryPerCPU parses megabytes. It returns zero for a size that the config file would refuse.
func (c *converter) memoryPerCPU(s *setting) int {
	megabytes := c.number(s)
	if megabytes > 0 && megabytes < minMemoryPerCPU {
		s.markDropped(fmt.Sprintf("the memory for a CPU is at least %dM", minMemoryPerCPU))
		return 0
	}
	return megabytes
}

// writePartitionMemory writes a partition's default and most memory.
func (c *converter) writePartitionMemory(l line) {
	if !c.memory.isEnforced {
		return
	}
	ownDefault := c.defaultMemoryOf(l)
	bound := l.use("MaxMemPerCPU")
	if c.number(bound) == 0 {
		bound = c.memory.maxPerCPU
	}
	most := c.memoryPerCPU(bound)
	if most > 0 {
		c.differs("a job that asks for more than max_memory is refused, where Slurm gave it more CPUs", bound)
		ownDefault = min(ownDefault, most)
	}
	c.out.set("default_memory", formatMegabytes(ownDefault))
	c.out.set("max_memory", formatMegabytes(most))
	if ownDefault == 0 && c.memory.defaultPerCPU == 0 {
		c.differs("a job that names no memory is killed past its CPUs' fraction of the node, where Slurm gave it " +
			`the whole node's; set default_memory to a size for each CPU, or to "none"`)
	}
}

// formatMegabytes returns nothing for zero.
func formatMegabytes(megabytes int) string {
	if megabytes == 0 {
		return ""
	}
	return fmt.Sprintf("%dM", megabytes)
}

// percent parses a percentage, which may have a fraction, and rounds it up. It returns zero if the setting is nil.
func (c *converter) percent(s *setting) int {
	const most = 10_000
	if s == nil {
		return 0
	}
	percent, err := strconv.ParseFloat(strings.TrimSuffix(s.value, "%"), 64)
	if isInRange := percent >= 0 && percent <= most; err != nil || !isInRange {
		c.fail(s.errorf("%.40q is not a percentage from 0 to %d", s.value, most))
		return 0
	}
	return int(math.Ceil(percent))
}

// checkConfinement records how the CPUs and GPUs that a job gets, and is held to, will differ.
func (c *converter) checkConfinement() {
	if !c.constrains("ConstrainCores") && !c.global.find("TaskPlugin").mentions("affinity") {
		c.differs("a job is held to the CPUs that it asked for, where it could use all of a node's",
			c.cgroup.find("ConstrainCores"))
	}
	hasGPUs := slices.ContainsFunc(c.nodeLines, func(l line) bool { return l.find("Gres").mentions("gpu") })
	if !c.constrains("ConstrainDevices") && hasGPUs {
		c.differs("a job can open only the GPUs that it asked for, where it could open any",
			c.cgroup.find("ConstrainDevices"))
	}

	selectType := c.global.use("SelectType")
	parameters := c.global.use("SelectTypeParameters")
	switch {
	case selectType.mentions("linear"):
		c.differs("jobs share nodes, where each had whole ones; a job takes those with --exclusive", selectType)
	case selectType == nil && parameters == nil:
		c.differs("jobs share nodes; without a SelectType, older releases of Slurm gave each job whole ones")
	case parameters.mentions("CR_Socket"):
		c.differs("jobs share sockets; a job takes whole NUMA domains with --exclusive=numa", parameters)
	case c.offersThreads && !parameters.mentions("CR_CPU"):
		c.differs(`a job gets threads, where Slurm rounded it up to whole cores; smt = "cores" under [[nodes]] `+
			"makes a CPU a core", parameters)
	}
	if parameters == nil {
		return
	}
	for _, word := range splitFeatures(strings.ToLower(parameters.value)) {
		unit := strings.TrimSuffix(word, "_memory")
		if !slices.Contains([]string{"cr_cpu", "cr_core", "cr_socket", "cr"}, unit) {
			parameters.markDropped("a job goes where it fits best, and its own options lay out its tasks")
		}
	}
}
