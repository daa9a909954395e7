package cgroup

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// MarkLimit is the ulimit that carries a Mark. Linux has not enforced it since
// 2.4, and unlike a variable or a session it survives env -i and setsid.
const MarkLimit = unix.RLIMIT_LOCKS

// Mark tells a job's processes apart where no cgroup does. The low bits number
// the step, and are zero in the mark of the whole job.
type Mark uint64

const stepBits Mark = 1<<20 - 1

// NewMark makes a job's mark.
func NewMark() Mark { return (Mark(rand.Uint64()>>2) | 1<<61) &^ stepBits }

func (m Mark) step(index int) Mark { return m | Mark(index+1)&stepBits }

func (m Mark) covers(other Mark) bool { return m != 0 && (m == other || m == other&^stepBits) }

func (m Mark) put(pid int) error {
	return unix.Prlimit(pid, MarkLimit, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

func (m Mark) find() (pids []int) {
	seen := map[int]bool{}
	// A process may fork and exit between the listing and its turn. A second listing has the child.
	for pass := 0; pass < 2 && len(pids) == 0; pass++ {
		for _, pid := range AllProcesses() {
			if !seen[pid] && m.covers(markOf(pid)) {
				if p, ok := Inspect(pid); ok && !p.Zombie {
					pids = append(pids, pid)
				}
			}
			seen[pid] = true
		}
	}
	return pids
}

func markOf(pid int) Mark {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, MarkLimit, nil, &limit); errors.Is(err, unix.EPERM) && os.Getuid() == 0 {
		// Root in a container may kill processes whose limits it may not ask for.
		_, rest, _ := strings.Cut(read("/proc/"+strconv.Itoa(pid), "limits"), "Max file locks")
		soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		return Mark(number(soft))
	}
	return Mark(limit.Cur)
}
