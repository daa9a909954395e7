package task

import (
	"sync"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// defaultOpenFiles is for a job that brings no such limit, as over REST. Go raises the supervisor's own to the hard
// limit, which can be a billion, and some programs close or keep a table of every possible descriptor.
const defaultOpenFiles = 1 << 17

// hardLimits is the node's ceiling on each ulimit that its kernel has.
var hardLimits = sync.OnceValue(func() map[int]uint64 {
	limits := map[int]uint64{}
	var limit unix.Rlimit
	for resource := 0; unix.Getrlimit(resource, &limit) == nil; resource++ {
		limits[resource] = limit.Max
	}
	return limits
})

// setRlimits gives the processes their submitter's soft limits, as far as the node's hard ones go. Two limits are the
// node's own: locked memory stays at its ceiling for InfiniBand, and another carries the mark by which a step's
// processes are found where there are no cgroups.
func setRlimits(l *Launch, template *Process) error {
	limits := chooseRlimits(l.Program.Rlimits, hardLimits())
	if mark := template.Cgroup.Mark; mark != 0 {
		limits[cgroup.MarkLimit] = unix.Rlimit{Cur: uint64(mark), Max: unix.RLIM_INFINITY}
	}
	template.Rlimits = limits
	return nil
}

// chooseRlimits returns the limits that are not to be inherited from the supervisor.
func chooseRlimits(submitters []job.Rlimit, ceilings map[int]uint64) map[int]unix.Rlimit {
	limits := make(map[int]unix.Rlimit, len(submitters)+2)
	defaults := []job.Rlimit{{Resource: unix.RLIMIT_NOFILE, Soft: defaultOpenFiles}}
	for _, wanted := range append(defaults, submitters...) {
		hard, known := ceilings[wanted.Resource]
		isNodesOwn := wanted.Resource == unix.RLIMIT_MEMLOCK || wanted.Resource == cgroup.MarkLimit
		if known && !isNodesOwn {
			limits[wanted.Resource] = unix.Rlimit{Cur: min(wanted.Soft, hard), Max: hard}
		}
	}
	return limits
}
