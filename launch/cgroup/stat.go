package cgroup

import (
	"time"

	"skerry/topology"
)

// tick is the unit of CPU time in /proc, the same on every Linux.
const tick = 10 * time.Millisecond

// CPU is the time used by every process that has been in the group. It needs the ability CPUTime.
func (g *Group) CPU() (user, system time.Duration) {
	dir := g.Dirs[CPUTime]
	if g.Unified {
		text := read(dir, "cpu.stat")
		return time.Duration(sum(text, "user_usec")) * time.Microsecond, time.Duration(sum(text, "system_usec")) * time.Microsecond
	}
	// The total is exact, and its split is known only in ticks.
	total := time.Duration(number(read(dir, "cpuacct.usage")))
	if total < tick {
		return total, 0
	}
	inUser, inSystem := number(read(dir, "cpuacct.usage_user")), number(read(dir, "cpuacct.usage_sys"))
	system = time.Duration(float64(total) * float64(inSystem) / float64(max(1, inUser+inSystem)))
	return total - system, system
}

// MemoryUse is a group's memory at one moment.
type MemoryUse struct {
	Held  topology.Bytes // What cannot be dropped: anonymous and shared memory.
	Cache topology.Bytes
	Peak  topology.Bytes // The most of everything so far. Zero on v2 before Linux 5.19.
	// Huge is all that it has ever faulted in as huge pages. Only v2 counts that.
	Huge topology.Bytes
}

// MemoryUse needs the ability Memory.
func (g *Group) MemoryUse() MemoryUse {
	dir := g.Dirs[Memory]
	peak := number(read(dir, g.pick("memory.max_usage_in_bytes", "memory.peak")))
	text := read(dir, "memory.stat")
	return MemoryUse{
		Held:  topology.Bytes(sum(text, g.pick("total_rss", "anon"), g.pick("total_shmem", "shmem"))),
		Cache: topology.Bytes(sum(text, g.pick("total_active_file", "active_file"), g.pick("total_inactive_file", "inactive_file"))),
		Peak:  topology.Bytes(peak),
		Huge:  topology.Bytes(sum(text, "thp_fault_alloc")) * 2 * topology.MiB,
	}
}

// HasPeak reports whether MemoryUse knows the peak.
func (l Location) HasPeak() bool { return l.Can(Memory) && !l.NoPeak }

// MemoryKills counts the processes of a step that the kernel has killed for memory.
func (g *Group) MemoryKills() int {
	if !g.Can(Memory) {
		return 0
	}
	kills := int(sum(read(g.Dirs[Memory], g.pick("memory.oom_control", "memory.events")), "oom_kill"))
	if kills > 0 {
		g.marred.Store(true)
	}
	return kills
}
