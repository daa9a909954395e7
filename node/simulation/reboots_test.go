package simulation

import (
	"fmt"
	"time"

	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/state"
)

// voterCount is how many of the first nodes count as voters for reboots. The fake log needs none of them.
const voterCount = 3

func (s *sim) requestReboot(from *node) {
	update := api.NodeUpdate{Verb: api.RebootNode, ASAP: s.oneIn(2), Reason: "test"}
	for _, n := range s.nodes {
		if s.oneIn(2) {
			update.Names = append(update.Names, n.name)
		}
	}
	if s.oneIn(8) {
		update = api.NodeUpdate{Verb: api.CancelReboot, Names: update.Names}
	}
	do(s, from, admin, api.UpdateNodes, update, ignore)
}

func (t *term) Votes() (votes consensus.Votes) {
	for _, n := range t.nodes[:voterCount] {
		votes.Voters = append(votes.Voters, n.name)
	}
	return votes
}

func (t *term) ExpectReboots(reboots consensus.Reboots) {
	if !reboots.Resign {
		return
	}
	t.after(t.upTo(time.Second), func() {
		if successor := pick(t.sim, t.nodes[:voterCount]); !t.deposed && successor != t.on {
			t.note("resigned", t.on.name)
			t.elect(successor)
		}
	})
}

// Reboot stands for the command, which takes a while to bring the machine down, or fails.
func (n *node) Reboot(order *protocol.RebootOrder) {
	if len(n.runs) > 0 || order.Boot != fmt.Sprint("boot", n.boots) {
		n.fatalf("%s follows %+v after %d boots, with %d runs", n.name, order, n.boots, len(n.runs))
	}
	core := n.core
	n.after(n.upTo(3*time.Second), func() {
		switch {
		case n.core != core:
		case n.oneIn(5):
			n.note("reboot failed", n.name)
			n.drive(func() { core.RebootFailed(n.now, state.RebootFailure{Number: order.Number, How: "broken"}) })
		default:
			n.note("rebooted on request", n.name)
			n.powerOff()
			n.stopDaemon(n.upTo(time.Minute))
		}
	})
}

// checkReboots requires that a node is empty from the order until it is back, that the leader orders no reboot of its
// own, and that two voters are never under orders at once.
func (l *log) checkReboots(e *state.Entry) {
	voters := 0
	for i, n := range l.nodes {
		record := l.state.Node(n.name)
		if record == nil || !record.Reboot.IsIssued() {
			continue
		}
		if i < voterCount {
			voters++
		}
		for _, j := range l.state.Booked() {
			if alloc := j.Allocation.On(n.name); alloc != nil && !alloc.Released {
				l.fatalf("job %d is on %s, which has been told to reboot", j.ID, n.name)
			}
		}
	}
	if voters > 1 {
		l.fatalf("%d voters have been told to reboot", voters)
	}
	if e.Rebooting != nil && e.Rebooting.Issue[l.term.on.name] != "" {
		l.fatalf("the leader, %s, has told itself to reboot", l.term.on.name)
	}
}
