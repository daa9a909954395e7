package leader

import (
	"strings"
	"testing"
	"time"

	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
)

// instantLog is a world whose entries are committed as soon as it is settled.
type instantLog struct {
	Driver
	entries []*state.Entry
	tickets []Ticket
	refusal string
}

func (w *instantLog) Commit(e *state.Entry, ticket Ticket) {
	w.entries, w.tickets = append(w.entries, e), append(w.tickets, ticket)
}

func (*instantLog) LowOnRoom() error { return nil }

func (w *instantLog) Send(_ string, o *protocol.Assignments) { w.refusal = o.Refused }

func (w *instantLog) settle(now time.Time, l *Core) {
	for ; len(w.entries) > 0; w.entries, w.tickets = w.entries[1:], w.tickets[1:] {
		l.Committed(now, w.tickets[0], new(l.state.Apply(w.entries[0])))
	}
}

func TestANewFormatWaitsForEveryNode(t *testing.T) {
	now := time.Now()
	w := &instantLog{}
	s := state.New()
	l := NewCore(now, Identity{Name: "n1", Epoch: 1, Format: 2, Settings: &config.Default().Settings}, s, w, 0)
	w.settle(now, l)
	greet := func(name string, format int) {
		now = now.Add(sweepEvery)
		l.Report(now, &protocol.NodeReport{Node: name, Session: now.String(), Hello: &protocol.Hello{Joined: state.Joined{Name: name, Journal: name, Format: format}}})
	}
	require := func(format int, when string) {
		t.Helper()
		for range 2 {
			w.settle(now, l)
			now = now.Add(sweepEvery)
			l.Tick(now)
		}
		if s.Format != format {
			t.Fatalf("the format is %d %s", s.Format, when)
		}
	}
	greet("n2", 1)
	greet("n1", 2)
	require(1, "with an old node")
	now = now.Add(time.Hour)
	require(1, "with an old node that is off")

	// An old node's greeting is in the log just ahead of the upgrade.
	greet("n2", 2)
	greet("n3", 1)
	require(1, "after an old node has joined")
	greet("n3", 2)
	require(2, "once every node reads 2")

	greet("n3", 1)
	if !strings.Contains(w.refusal, "upgrade skerry") {
		t.Errorf("a node that went back is told %q", w.refusal)
	}
}
