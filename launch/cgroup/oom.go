package cgroup

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// Limit is the limit for which the kernel killed a process.
type Limit int

// The limits.
const (
	StepLimit Limit = iota
	JobLimit
	NodeLimit // The machine's memory, or the limit of a cgroup around the tree.
)

// Kill is a kill for memory.
type Kill struct {
	Process string // Empty if the kernel's log does not say.
	Limit   Limit
}

// maxVictims bounds the kills that are remembered until someone asks.
const maxVictims = 256

// Victims learns from the kernel's log which processes were killed for memory.
// No cgroup file says so. The log needs root and drops records under pressure.
type Victims struct {
	mu     sync.Mutex
	fd     int // Negative without a log.
	recent []victim
}

type victim struct {
	cgroup string
	kill   Kill
}

// WatchVictims starts at the end of the log, which stays open for the life of the program.
func WatchVictims() *Victims {
	v := &Victims{}
	err := retry(func() (err error) {
		v.fd, err = unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return &Victims{fd: -1}
	}
	_, _ = unix.Seek(v.fd, 0, io.SeekEnd) // Otherwise old records come first, and newer ones win.
	return v
}

// Explain describes the latest kill in a step whose MemoryUse has counted one.
func (v *Victims) Explain(step *Group) Kill {
	kill, logged := v.take(step)
	if logged && step.onV1(Memory) {
		return kill
	}
	limit, err := step.limitReached()
	if err != nil {
		logFailure("finding out which memory limit was reached", err)
		if !logged {
			kill.Limit = JobLimit
		}
		return kill
	}
	kill.Limit = limit
	return kill
}

// limitReached asks the cgroups. On v2 they count each time that their limit caused a kill.
// On v1 they tell only whether the limit was ever reached, which page cache also does.
func (g *Group) limitReached() (Limit, error) {
	reached, err := g.reachedLimit(0)
	if reached || err != nil {
		return StepLimit, err
	}
	reached, err = g.parent.reachedLimit(g.jobOOMs)
	if reached || err != nil {
		return JobLimit, err
	}
	return NodeLimit, nil
}

func (g *Group) reachedLimit(earlierOOMs int64) (bool, error) {
	if g.limits.Memory == 0 {
		return false, nil
	}
	if g.onV2(Memory) {
		ooms, err := oomsV2(g.Dirs[Memory])
		return ooms > earlierOOMs, err
	}
	const slack = topology.MiB // The kernel acts a few pages short of a limit.
	use, err := g.MemoryUse()
	return use.Peak >= g.limits.Memory-slack, err
}

// take returns the latest record of a step, and forgets them all, since a job that runs again has the same name.
func (v *Victims) take(step *Group) (kill Kill, found bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.catchUp()
	// The log's paths start at the true root, which a container does not see: compare the tree, job and step.
	parts := strings.Split(step.Dirs[Memory], "/")
	tail := "/" + strings.Join(parts[max(0, len(parts)-3):], "/")
	isInStep := func(candidate victim) bool { return strings.HasSuffix(candidate.cgroup, tail) }
	for _, candidate := range v.recent {
		if isInStep(candidate) {
			kill = candidate.kill
			found = true
		}
	}
	v.recent = slices.DeleteFunc(v.recent, isInStep)
	return kill, found
}

func (v *Victims) catchUp() {
	buffer := make([]byte, 8192)
	for v.fd >= 0 {
		n, err := unix.Read(v.fd, buffer)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EPIPE) { // The second says that records were overwritten.
			continue
		}
		if n <= 0 {
			return
		}
		if latest, found := parseVictim(string(buffer[:n])); found {
			v.recent = append(v.recent[max(0, len(v.recent)-maxVictims):], latest)
		}
	}
}

// parseVictim reads a record such as ";oom-kill:...,oom_memcg=/a,task_memcg=/a/b,task=dd,pid=7,uid=0".
// When the whole machine is full, it has "global_oom" in place of oom_memcg.
func parseVictim(record string) (victim, bool) {
	_, record, found := strings.Cut(record, ";oom-kill:")
	if !found {
		return victim{}, false
	}
	before, after, _ := strings.Cut(record, ",task_memcg=")
	_, full, _ := strings.Cut(before, ",oom_memcg=")
	cgroup, after, _ := strings.Cut(after, ",task=")
	name, _, _ := strings.Cut(after, ",pid=")
	kill := Kill{Process: name, Limit: NodeLimit}
	switch full {
	case cgroup:
		kill.Limit = StepLimit
	case path.Dir(cgroup):
		kill.Limit = JobLimit
	}
	return victim{cgroup, kill}, true
}
