package consensus

import (
	"path/filepath"
	"testing"
	"time"
)

// Only one node can win, and it needs the vote of another, whose every sync takes several timeouts on average.
func TestASlowDiskStillElectsALeader(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const timeout = quickTimeout / 2
	o := newOutage(t, 0)
	cut := func(n *node) {
		o.disks[n].Cut()
		n.crash()
	}
	slow := o.nodes[0]
	o.awaitCommit()
	o.await("the first entry", func() bool { return len(slow.list.all()) > 0 })
	cut(slow)
	ahead, _ := o.awaitCommit()
	each(o.up(), cut)

	o.withTimeout(timeout)
	slow.config.Dir = filepath.Join(o.disks[slow].PowerOn(8*timeout), "state")
	ahead.config.Dir = filepath.Join(o.disks[ahead].PowerOn(0), "state")
	slow.start()
	ahead.start()
	o.awaitCommit()
	each(o.up(), func(n *node) {
		o.await("the usual timeout", func() bool { return n.electionTimeout() == timeout })
	})
}

func (n *node) electionTimeout() time.Duration {
	return n.currentReplica().raft.ReloadableConfig().ElectionTimeout
}
