package consensus

import (
	"fmt"

	"skerry/node/consensus/autopilot"
)

// removal asks the autopilot's loop to call removeNode, so that no other change of the voters comes in between.
type removal struct {
	name string
	done chan error
}

// Remove takes a stopped node out of the voters and the members for good, even if fewer than three voters remain.
// Only the leader can; others get [ErrNotLeader]. It may block for seconds.
func (m *Member) Remove(name string) error {
	t := m.currentTerm()
	if t == nil {
		return ErrNotLeader
	}
	peer, known := m.Lookup(name)
	if known && m.ping(t.ctx, peer) == nil {
		return fmt.Errorf("%s is still running and would join again; stop its daemon first", name)
	}
	done := make(chan error, 1)
	select {
	case t.removals <- removal{name: name, done: done}:
		return <-done
	case <-t.ctx.Done():
		return ErrNotLeader
	}
}

// removeNode removes the servers on the node of that name, and has every node drop it from its list of members.
func (t *Term) removeNode(name string, servers []autopilot.Server) error {
	for _, server := range servers {
		if server.Node.Name != name || server.Leader {
			continue
		}
		if err := t.replica.removeServer(t.ctx, server.ID); err != nil {
			return fmt.Errorf("removing the voter %s: %w", name, err)
		}
	}
	t.member.forgetMember(name)
	return t.Hub.Publish(forgetSubject, []byte(name))
}
