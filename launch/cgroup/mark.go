package cgroup

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Mark is a random number that tells which processes belong to a job, on a machine where no cgroup can be used.
// A task is started with the mark as its soft limit for MarkLimit, and all of its descendants inherit it.
//
// The low bits number the step, from 1. They are zero in the mark of the whole job. A mark of zero matches nothing.
type Mark uint64

// MarkLimit is the ulimit that carries a Mark. Linux has not enforced it since 2.4, and unlike an environment variable
// or a session id it survives env -i and setsid.
const MarkLimit = unix.RLIMIT_LOCKS

const (
	markStepBits Mark = 1<<20 - 1
	// markTopBit is the highest bit of every mark. It keeps marks above any real limit, and below "unlimited".
	markTopBit Mark = 1 << 61
)

// NewMark makes the mark of a job.
func NewMark() Mark {
	random := Mark(rand.Uint64()) % markTopBit
	return (markTopBit | random) &^ markStepBits
}

// forStep returns the mark of the job's step with this index, counted from 0.
func (m Mark) forStep(index int) Mark {
	stepNumber := Mark(index+1) & markStepBits
	return m | stepNumber
}

// covers reports whether a process with the other mark belongs to the job or step that has this one.
func (m Mark) covers(other Mark) bool {
	otherJob := other &^ markStepBits
	return m != 0 && (m == other || m == otherJob)
}

// applyTo marks a process that is already running.
func (m Mark) applyTo(pid int) error {
	return unix.Prlimit(pid, MarkLimit, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

// findProcesses searches /proc for the living processes that the mark covers. With an error, there may be more.
func (m Mark) findProcesses() ([]int, error) {
	checked := map[int]bool{}
	pids, err := m.searchUnchecked(checked)
	if len(pids) > 0 {
		return pids, err
	}
	// A process may fork and exit between the listing and its check. A second listing has its child.
	pids, errSecond := m.searchUnchecked(checked)
	return pids, errors.Join(err, errSecond)
}

// searchUnchecked lists /proc once. It skips the processes in checked, and adds the others to it.
func (m Mark) searchUnchecked(checked map[int]bool) ([]int, error) {
	all, err := ListProcesses()
	var pids []int
	for _, pid := range all {
		if checked[pid] {
			continue
		}
		checked[pid] = true
		mark, errMark := markOf(pid)
		err = errors.Join(err, errMark)
		if !m.covers(mark) {
			continue
		}
		if process, found := Inspect(pid); found && !process.Zombie {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// markOf returns zero for a process that is gone, or that the caller cannot have started.
func markOf(pid int) (Mark, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, MarkLimit, nil, &limit)
	if errors.Is(err, unix.EPERM) && os.Getuid() == 0 {
		// Root in a container may kill processes whose limits it may not ask for.
		return markFromProc(pid)
	}
	return Mark(limit.Cur), nil
}

// markFromProc reads the soft limit from a line such as "Max file locks   17   unlimited   locks".
func markFromProc(pid int) (Mark, error) {
	limits, err := readFile(procDir(pid), "limits")
	if isGone(err) || errors.Is(err, os.ErrPermission) {
		return 0, nil
	}
	_, values, _ := strings.Cut(limits, "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(values), " ")
	return Mark(numberOrZero(soft)), err
}
