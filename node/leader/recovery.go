package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// holdAfterRecovery holds every unfinished job of a recovered state. Each may have run to its end or been
// cancelled in the part of the log that is lost, and no node remembers a run whose end was committed.
// The entry goes before the term's first, so that a crash between the two only repeats it.
func (l *Core) holdAfterRecovery(now time.Time) {
	if l.state.Settings == nil || l.self.Epoch <= l.state.Epoch {
		return
	}
	var refs []job.Ref
	for _, j := range slices.Concat(l.state.Pending(), l.state.Booked()) {
		if !j.State.Ended() && j.Hold == "" {
			refs = append(refs, state.RefTo(j))
		}
	}
	if len(refs) > 0 {
		hold := &api.JobControl{Filter: api.JobFilter{Refs: refs}, Verb: api.UserHold}
		l.commit(now, state.Entry{By: state.Caller{Admin: true}, Controlled: hold, Recovered: true}, nil)
	}
}
