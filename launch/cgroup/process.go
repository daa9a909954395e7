package cgroup

// This file reads what /proc says about single processes, for the figures that no cgroup has.

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// clockTick is the unit of times in /proc. It is the same on every Linux.
const clockTick = 10 * time.Millisecond

// Process is what /proc/PID/stat says about a process.
type Process struct {
	PID int
	// Unreadable says that the process exists but /proc could not be read, so the fields below are unknown.
	Unreadable bool
	Name       string
	// Zombie says that all of the process's threads have exited.
	Zombie bool
	// Started is its start in clock ticks after boot, which tells it from a later process with the same pid.
	Started int64
	// OwnCPU is its own CPU time. User and System also include that of the children that it has waited for.
	OwnCPU       time.Duration
	User, System time.Duration
	Virtual      topology.Bytes
	Resident     topology.Bytes
	layout       memoryLayout
}

// memoryLayout has addresses that are chosen at random for each program, and so tell address spaces apart.
type memoryLayout struct{ codeStart, codeEnd, stackStart int64 }

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// Inspect describes a process. It reports false only for one that is known to be gone.
func Inspect(pid int) (Process, bool) {
	if pid <= 0 {
		return Process{}, false
	}
	text, err := readFile(procDir(pid), "stat")
	process, parsed := parseStat(pid, text)
	if err != nil || !parsed {
		// Signal 0 tells whether a process exists, and needs neither a descriptor nor a mount of /proc.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return Process{}, false
		}
		return Process{PID: pid, Unreadable: true}, true
	}
	// Until it runs its program, a child of the caller uses the caller's memory, which must not count as its own.
	if pid != os.Getpid() && process.layout == ownLayout() {
		process.Virtual = 0
		process.Resident = 0
	}
	return process, true
}

var cachedOwnLayout atomic.Pointer[memoryLayout]

// ownLayout returns the caller's layout. It caches only a reading that succeeded.
func ownLayout() memoryLayout {
	if layout := cachedOwnLayout.Load(); layout != nil {
		return *layout
	}
	self, _ := Inspect(os.Getpid())
	if !self.Unreadable {
		cachedOwnLayout.Store(&self.layout)
	}
	return self.layout
}

// These are the fields of /proc/PID/stat that are used, as proc_pid_stat(5) numbers them.
const (
	statState              = 3 // This is the first field after the name.
	statUserTime           = 14
	statSystemTime         = 15
	statChildrenUserTime   = 16
	statChildrenSystemTime = 17
	statThreads            = 20
	statStartTime          = 22
	statVirtualBytes       = 23
	statResidentPages      = 24
	statCodeStart          = 26
	statCodeEnd            = 27
	statStackStart         = 28
)

// parseStat reads a line such as "17 (name) S 1 ...". The name may itself contain spaces and parentheses.
func parseStat(pid int, text string) (Process, bool) {
	nameOpen := strings.IndexByte(text, '(')
	nameClose := strings.LastIndexByte(text, ')')
	afterName := strings.Fields(text[nameClose+1:])
	if nameOpen < 0 || nameClose < nameOpen || len(afterName) <= statStackStart-statState {
		return Process{}, false
	}
	field := func(number int) int64 { return numberOrZero(afterName[number-statState]) }
	duration := func(number int) time.Duration { return time.Duration(field(number)) * clockTick }
	return Process{
		PID:  pid,
		Name: text[nameOpen+1 : nameClose],
		// The state is that of the first thread, which may exit before the others.
		Zombie:   afterName[0] == "Z" && field(statThreads) <= 1,
		Started:  field(statStartTime),
		OwnCPU:   duration(statUserTime) + duration(statSystemTime),
		User:     duration(statUserTime) + duration(statChildrenUserTime),
		System:   duration(statSystemTime) + duration(statChildrenSystemTime),
		Virtual:  topology.Bytes(field(statVirtualBytes)),
		Resident: topology.Bytes(field(statResidentPages) * int64(os.Getpagesize())),
		layout: memoryLayout{
			codeStart:  field(statCodeStart),
			codeEnd:    field(statCodeEnd),
			stackStart: field(statStackStart),
		},
	}, true
}

// ProportionalMemory returns the process's anonymous and shared memory, with each page divided among the processes
// that use it. It is slow to read, but a sum of it counts no page twice. If it is unknown, the result is Resident.
func (p Process) ProportionalMemory() topology.Bytes {
	text, _ := readFile(procDir(p.PID), "smaps_rollup")
	kibibytes := sumCounters(text, "Pss_Anon:", "Pss_Shmem:")
	if kibibytes == 0 {
		return p.Resident
	}
	return topology.Bytes(kibibytes) * topology.KiB
}

// Written returns a lower bound on what the process has put in the page cache by writing, together with the children
// that it has waited for.
func (p Process) Written() topology.Bytes {
	text, _ := readFile(procDir(p.PID), "io") // What cannot be read here is counted when the process's task exits.
	return topology.Bytes(sumCounters(text, "write_bytes:"))
}

// HugePagesFaulted returns how much memory the whole machine has faulted in as transparent huge pages since it booted.
func HugePagesFaulted() topology.Bytes {
	const entrySize = 8 // A huge page stands for one page of page table entries, which have this size.
	pageSize := topology.Bytes(os.Getpagesize())
	text, _ := readFile("/proc", "vmstat") // Without the counter there are no such pages.
	return topology.Bytes(sumCounters(text, "thp_fault_alloc")) * pageSize * (pageSize / entrySize)
}

// ListProcesses lists every process that the caller can see. With an error, there may be more.
func ListProcesses() ([]int, error) {
	dir, err := openDir("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid := numberOrZero(name); pid > 0 {
			pids = append(pids, int(pid))
		}
	}
	return pids, err
}
