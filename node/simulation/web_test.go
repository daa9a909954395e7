package simulation

// This file checks what the leader promises to the web page.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
)

func (l *log) Scan(scan history.Scan) (uint64, error) {
	newestFirst := func(a, b state.Row) int { return cmp.Compare(b.Number, a.Number) }
	for _, row := range slices.SortedFunc(maps.Values(l.rows), newestFirst) {
		if scan.Before != 0 && row.Number >= scan.Before {
			continue
		}
		summary := history.SummaryOf(row.Job, row.Job.Ended)
		summary.Row = row.Number
		summary.Rerun = row.Rerun
		more, err := scan.Visit(&summary, func() (*job.Job, error) { return row.Job, nil })
		if err != nil || !more {
			return 0, err
		}
	}
	return 0, nil
}

// useWeb searches, and has someone sign in.
func (s *sim) useWeb() {
	s.checkSearch(s.term)
	s.useLinkOften(s.someone(pick(s, s.nodes)))
}

// checkSearch requires that a search lists each job of the state and of history once, as it stands. It calls the
// leader without the network, so that the state is still the one from which the answer was made.
func (s *sim) checkSearch(t *term) {
	call := admin
	call.Request = api.Request{
		Op:   string(api.Search),
		ID:   fmt.Sprint("call", s.next()),
		Body: wire.Marshal(api.JobSearch{Limit: api.MaxFound}),
	}
	check := func(reply *protocol.Reply) {
		var found api.FoundJobs
		if t.deposed || wire.Unmarshal(reply.Body, &found) != nil || found.Next != nil {
			return
		}
		got := map[job.ID]job.State{}
		for _, j := range found.Jobs {
			got[j.ID] = j.State
		}
		if want := s.log.statesOfAllJobs(); len(got) != len(found.Jobs) || !maps.Equal(got, want) {
			s.fatalf("a search lists %d jobs as\n%v, want\n%v", len(found.Jobs), got, want)
		}
		s.note("searched")
	}
	t.drive(func(now time.Time) { t.core.Call(now, &call, responder{t, check}) })
}

func (l *log) statesOfAllJobs() map[job.ID]job.State {
	latest := map[job.ID]*job.Job{}
	for _, row := range l.rows {
		if other := latest[row.Job.ID]; other == nil || other.Attempt < row.Job.Attempt {
			latest[row.Job.ID] = row.Job
		}
	}
	for _, j := range slices.Concat(l.state.Pending(), l.state.Booked()) {
		latest[j.ID] = j
	}
	states := map[job.ID]job.State{}
	for id, j := range latest {
		states[id] = j.State
	}
	return states
}

// useLinkOften gets a link and tries it on every node, of which at most one may let its user in.
func (s *sim) useLinkOften(who protocol.Call) {
	isUsed := false
	check := func(_ api.None, err *api.Error) {
		if err != nil {
			return
		}
		if isUsed {
			s.fatalf("a link has signed %s in twice", who.User.Name)
		}
		isUsed = true
		s.note("signed in")
	}
	do(s, pick(s, s.nodes), who, protocol.ExpectLink, api.None{}, func(link string, _ *api.Error) {
		for _, n := range s.nodes {
			s.after(s.upTo(10*time.Second), func() { do(s, n, who, protocol.UseLink, link, check) })
		}
	})
}
