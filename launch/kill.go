package launch

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
)

// stuckAfter is how long a process may outlive KILL before it is reported. Freeing much memory takes seconds.
var stuckAfter = 10 * time.Second

// killer does away with a group, however long that takes.
type killer struct {
	group  *cgroup.Group
	log    *slog.Logger
	stuck  func(process string) // Called at most once.
	frozen func() bool          // Optional: whether there is a good reason not to die.

	waited, pause time.Duration
	reported      bool
}

// empty returns when the group has no process.
func (k *killer) empty() {
	for pids := k.group.Kill(); len(pids) > 0; pids = k.group.Kill() {
		k.wait(pids)
	}
}

// remove can take time too: a process that hangs while it exits is in the group but not listed.
func (k *killer) remove() {
	err := k.group.Remove()
	for ; errors.Is(err, unix.EBUSY); err = k.group.Remove() {
		k.wait(k.group.Kill())
	}
	if err != nil {
		k.log.Error("removing a cgroup", "error", err)
	}
}

func (k *killer) wait(pids []int) {
	k.pause = min(max(200*time.Microsecond, k.pause*3/2), time.Second/4)
	time.Sleep(k.pause)
	k.waited += k.pause
	if k.frozen != nil && k.frozen() {
		k.waited = 0
	}
	if k.waited >= stuckAfter && !k.reported {
		k.reported = true
		k.stuck(describeStuck(pids))
	}
}

func describeStuck(pids []int) string {
	for _, pid := range pids {
		if p, ok := cgroup.Inspect(pid); ok && len(pids) > 1 {
			return fmt.Sprintf("%q (pid %d) and %d more", p.Name, pid, len(pids)-1)
		} else if ok {
			return fmt.Sprintf("%q (pid %d)", p.Name, pid)
		}
	}
	return "a process that cannot finish exiting"
}
