package consensus

import (
	"fmt"
)

type removal struct {
	name string
	done chan error
}

// Remove takes a stopped node out of the voters and the members for good, even
// if fewer than three voters remain. Only the leader can; others get [ErrNotLeader].
// It may block for seconds.
func (m *Member) Remove(name string) error {
	t := m.currentTerm()
	if t == nil {
		return ErrNotLeader
	}
	if peer, ok := m.Lookup(name); ok {
		if _, err := m.call(t.ctx, peer, call{Ask: askView}); err == nil {
			return fmt.Errorf("%s is still running and would join again; stop its daemon first", name)
		}
	}
	request := removal{name, make(chan error, 1)}
	select {
	case t.removals <- request:
		return <-request.done
	case <-t.ctx.Done():
		return ErrNotLeader
	}
}

func (s steering) remove(name string, seats []seat) error {
	for _, seat := range seats {
		if seat.node.Name != name || seat.leader {
			continue
		}
		if err := await(s.ctx, s.r.raft.RemoveServer(seat.server.ID, 0, 0)); err != nil {
			return fmt.Errorf("removing the voter %s: %w", name, err)
		}
	}
	s.r.member.forget(name)
	return s.Hub.Publish(forgetSubject, []byte(name))
}
