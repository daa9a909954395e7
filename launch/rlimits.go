package launch

import (
	"sync"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// hardLimits is the node's ceiling on each ulimit.
var hardLimits = sync.OnceValue(func() map[int]uint64 {
	limits := map[int]uint64{}
	var limit unix.Rlimit
	for resource := 0; unix.Getrlimit(resource, &limit) == nil; resource++ {
		limits[resource] = limit.Max
	}
	return limits
})

// rlimits gives a task its submitter's soft limits, as far as the node's hard ones go.
func rlimits(wanted []job.Rlimit, mark cgroup.Mark) map[int]unix.Rlimit {
	limits := make(map[int]unix.Rlimit, len(wanted)+1)
	for _, w := range wanted {
		if hard, known := hardLimits()[w.Resource]; known && w.Resource != unix.RLIMIT_MEMLOCK && w.Resource != cgroup.MarkLimit {
			limits[w.Resource] = unix.Rlimit{Cur: min(w.Soft, hard), Max: hard}
		}
	}
	if mark != 0 {
		limits[cgroup.MarkLimit] = unix.Rlimit{Cur: uint64(mark), Max: unix.RLIM_INFINITY}
	}
	return limits
}
