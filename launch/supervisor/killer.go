package supervisor

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
)

// The pause between two rounds of kills grows by half each time, from the first bound to the second.
const (
	minKillInterval = 200 * time.Microsecond
	maxKillInterval = time.Second / 4
)

// killer kills the processes of a cgroup and removes it, however long that takes. One goroutine uses it.
type killer struct {
	sup     *supervisor
	group   *cgroup.Group
	onStuck func(process string) // It is called at most once, when a process has long outlived KILL.
	// isFrozen is optional. A frozen process cannot die on cgroup v1, so it does not count as stuck.
	isFrozen func() bool

	interval      time.Duration
	waited        time.Duration
	reportedStuck bool
}

func (s *supervisor) newKiller(group *cgroup.Group, onStuck func(process string)) *killer {
	return &killer{sup: s, group: group, onStuck: onStuck}
}

// killAll returns when the group has no process.
func (k *killer) killAll() {
	for {
		pids := k.group.Kill()
		if len(pids) == 0 {
			return
		}
		k.pause(pids)
	}
}

// removeGroup can take time too: a process that hangs while it exits is in the group but is not listed.
func (k *killer) removeGroup() {
	for {
		err := k.group.Remove()
		if errors.Is(err, unix.EBUSY) {
			k.pause(k.group.Kill())
			continue
		}
		if err != nil {
			k.sup.log.Error("removing a cgroup", "error", err)
		}
		return
	}
}

// pause gives these processes a moment to die, and reports them if they have had too many.
func (k *killer) pause(pids []int) {
	k.interval = min(max(minKillInterval, k.interval*3/2), maxKillInterval)
	time.Sleep(k.interval)
	k.waited += k.interval
	if k.isFrozen != nil && k.isFrozen() {
		k.waited = 0
	}
	if k.waited >= k.sup.stuckAfter && !k.reportedStuck {
		k.reportedStuck = true
		k.onStuck(describeStuck(pids))
	}
}

// describeStuck names the first of the processes that still exists.
func describeStuck(pids []int) string {
	for _, pid := range pids {
		process, exists := cgroup.Inspect(pid)
		if !exists {
			continue
		}
		description := fmt.Sprintf("%q (pid %d)", process.Name, pid)
		if len(pids) > 1 {
			description += fmt.Sprintf(" and %d more", len(pids)-1)
		}
		return description
	}
	return "a process that cannot finish exiting"
}
