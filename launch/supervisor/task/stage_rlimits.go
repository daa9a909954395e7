package task

import (
	"sync"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
)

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
	limits := make(map[int]unix.Rlimit, len(l.Program.Rlimits)+1)
	for _, wanted := range l.Program.Rlimits {
		hard, known := hardLimits()[wanted.Resource]
		isNodesOwn := wanted.Resource == unix.RLIMIT_MEMLOCK || wanted.Resource == cgroup.MarkLimit
		if known && !isNodesOwn {
			limits[wanted.Resource] = unix.Rlimit{Cur: min(wanted.Soft, hard), Max: hard}
		}
	}
	if mark := template.Cgroup.Mark; mark != 0 {
		limits[cgroup.MarkLimit] = unix.Rlimit{Cur: uint64(mark), Max: unix.RLIM_INFINITY}
	}
	template.Rlimits = limits
	return nil
}
