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
func (c *Core) holdAfterRecovery(now time.Time) {
	if c.state.Settings == nil || c.self.Epoch <= c.state.Epoch {
		return
	}
	var refs []job.Ref
	for _, j := range slices.Concat(c.state.Pending(), c.state.Booked()) {
		if !j.State.Ended() && j.Hold == "" {
			refs = append(refs, state.RefTo(j))
		}
	}
	if len(refs) > 0 {
		hold := &api.JobControl{Filter: api.JobFilter{Refs: refs}, Verb: api.UserHold}
		c.propose(now, state.Entry{By: state.Caller{Admin: true}, Controlled: hold, Recovered: true}, nil)
	}
}
