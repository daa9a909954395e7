package cgroup

import (
	"errors"
	"math/rand/v2"
	"os"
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

// find lists the living processes that have the mark. With an error, there may be more.
func (m Mark) find() (pids []int, err error) {
	seen := map[int]bool{}
	// A process may fork and exit between the listing and its turn. A second listing has the child.
	for pass := 0; pass < 2 && len(pids) == 0; pass++ {
		all, errList := ListProcesses()
		err = errors.Join(err, errList)
		for _, pid := range all {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			mark, errMark := markOf(pid)
			err = errors.Join(err, errMark)
			if !m.covers(mark) {
				continue
			}
			if p, found := Inspect(pid); found && !p.Zombie {
				pids = append(pids, pid)
			}
		}
	}
	return pids, err
}

// markOf is zero for a process that is gone, or that the caller cannot have started.
func markOf(pid int) (Mark, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, MarkLimit, nil, &limit)
	if !errors.Is(err, unix.EPERM) || os.Getuid() != 0 {
		return Mark(limit.Cur), nil
	}
	// Root in a container may kill processes whose limits it may not ask for.
	limits, err := read(procDir(pid), "limits")
	if isGone(err) || errors.Is(err, os.ErrPermission) {
		return 0, nil
	}
	_, rest, _ := strings.Cut(limits, "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return Mark(number(soft)), err
}
