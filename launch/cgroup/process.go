package cgroup

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"skerry/topology"
)

// Process is what /proc says of a process.
type Process struct {
	PID          int
	Name         string
	Zombie       bool          // All of its threads have exited.
	Started      int64         // In ticks after boot, which tell a reused pid apart.
	Own          time.Duration // Its own CPU time.
	User, System time.Duration // With that of the children that it has waited for.
	Virtual      topology.Bytes
	Resident     topology.Bytes
	layout       [3]int64 // Where its code and its stack are, which tells address spaces apart.
}

// Inspect reports false for a process that is gone.
func Inspect(pid int) (Process, bool) {
	p, found := inspect(pid)
	if self, _ := inspectSelf(); p.layout == self.layout && pid != self.PID {
		p.Virtual, p.Resident = 0, 0 // Until it runs its program, a child has only a loan of the caller's memory.
	}
	return p, found
}

var inspectSelf = sync.OnceValues(func() (Process, bool) { return inspect(os.Getpid()) })

func inspect(pid int) (Process, bool) {
	text := read("/proc/"+strconv.Itoa(pid), "stat")
	from, to := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) < 26 {
		return Process{}, false
	}
	at := func(n int) int64 { return number(fields[n-3]) } // Numbered as in proc_pid_stat(5).
	return Process{
		PID: pid, Name: text[from+1 : to], Zombie: fields[0] == "Z" && at(20) <= 1, Started: at(22),
		Own: time.Duration(at(14)+at(15)) * tick, User: time.Duration(at(14)+at(16)) * tick, System: time.Duration(at(15)+at(17)) * tick,
		Virtual: topology.Bytes(at(23)), Resident: topology.Bytes(at(24) * int64(os.Getpagesize())),
		layout: [...]int64{at(26), at(27), at(28)},
	}, true
}

// Share is the process's part of the anonymous and shared memory that it uses.
// It is slow, and unlike Resident it counts no page twice.
func (p Process) Share() topology.Bytes {
	return topology.Bytes(sum(read("/proc/"+strconv.Itoa(p.PID), "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:")) * topology.KiB
}

// Written is how much it has put in the page cache by writing, with the children that it has waited for.
func (p Process) Written() topology.Bytes {
	return topology.Bytes(sum(read("/proc/"+strconv.Itoa(p.PID), "io"), "write_bytes:"))
}

// AllProcesses lists every process that the caller can see.
func AllProcesses() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // What it read before an error still counts.
	for _, name := range names {
		if name[0] <= '9' {
			pids = append(pids, int(number(name)))
		}
	}
	return pids
}
