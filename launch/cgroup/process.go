package cgroup

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// tick is the unit of CPU time in /proc, the same on every Linux.
const tick = 10 * time.Millisecond

// Process is what /proc says of a process.
type Process struct {
	PID          int
	Name         string
	Unreadable   bool          // It exists, but /proc could not be read, so the fields below are unknown.
	Zombie       bool          // All of its threads have exited.
	Started      int64         // In ticks after boot, which tell a reused pid apart.
	Own          time.Duration // Its own CPU time.
	User, System time.Duration // With that of the children that it has waited for.
	Virtual      topology.Bytes
	Resident     topology.Bytes
	layout       [3]int64 // Where its code and its stack are, which tells address spaces apart.
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// Inspect reports false only for a process that is known to be gone.
func Inspect(pid int) (Process, bool) {
	if pid <= 0 {
		return Process{}, false
	}
	text, err := read(procDir(pid), "stat")
	p, parsed := parseStat(pid, text)
	if err != nil || !parsed {
		// The kernel answers this without a descriptor or a mount of /proc.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return Process{}, false
		}
		return Process{PID: pid, Unreadable: true}, true
	}
	if pid != os.Getpid() && p.layout == ownLayout() {
		p.Virtual = 0
		p.Resident = 0 // Until it runs its program, a child has only a loan of the caller's memory.
	}
	return p, true
}

var knownLayout atomic.Pointer[[3]int64]

// ownLayout remembers only a reading that succeeded.
func ownLayout() [3]int64 {
	if layout := knownLayout.Load(); layout != nil {
		return *layout
	}
	self, _ := Inspect(os.Getpid())
	if !self.Unreadable {
		knownLayout.Store(&self.layout)
	}
	return self.layout
}

func parseStat(pid int, text string) (Process, bool) {
	from := strings.IndexByte(text, '(')
	to := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) < 26 {
		return Process{}, false
	}
	at := func(n int) int64 { return number(fields[n-3]) } // Numbered as in proc_pid_stat(5).
	return Process{
		PID:      pid,
		Name:     text[from+1 : to],
		Zombie:   fields[0] == "Z" && at(20) <= 1,
		Started:  at(22),
		Own:      time.Duration(at(14)+at(15)) * tick,
		User:     time.Duration(at(14)+at(16)) * tick,
		System:   time.Duration(at(15)+at(17)) * tick,
		Virtual:  topology.Bytes(at(23)),
		Resident: topology.Bytes(at(24) * int64(os.Getpagesize())),
		layout:   [...]int64{at(26), at(27), at(28)},
	}, true
}

// Share is the process's part of the anonymous and shared memory that it uses, or all of Resident if that is unknown.
// It is slow, and unlike Resident it counts no page twice.
func (p Process) Share() topology.Bytes {
	text, _ := read(procDir(p.PID), "smaps_rollup")
	return cmp.Or(topology.Bytes(sum(text, "Pss_Anon:", "Pss_Shmem:"))*topology.KiB, p.Resident)
}

// Written is at least how much it has put in the page cache by writing, with the children that it has waited for.
func (p Process) Written() topology.Bytes {
	text, _ := read(procDir(p.PID), "io") // What is missed here comes with its task's exit.
	return topology.Bytes(sum(text, "write_bytes:"))
}

// ListProcesses lists every process that the caller can see. With an error, there may be more.
func ListProcesses() (pids []int, err error) {
	dir, err := open("/proc", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if pid := number(name); pid > 0 {
			pids = append(pids, int(pid))
		}
	}
	return pids, err
}
