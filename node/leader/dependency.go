package leader

// A dependency may name a job that has ended and left the state. Apply cannot read history, so the leader looks up how
// such jobs ended, and puts the results in the entry.

import (
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// dependentDecision is a submission or an update that sets a dependency, which may be empty.
type dependentDecision struct {
	call       *activeCall
	dependency *job.Dependency
	mode       func() turnMode
	// decide is called in the decision's turn, with the results of the dependency's ended jobs.
	decide func(now time.Time, past state.PastResults)
	// onRepeat is called instead if the call was carried out before.
	onRepeat func(state.Answer)
}

// decideWithDependency makes a decision in its turn, unless its dependency names an unknown job.
// If it has to read history, it gives up the turn meanwhile and then takes another.
func (c *Core) decideWithDependency(now time.Time, d dependentDecision) {
	past := state.PastResults{}
	var try func(now time.Time)
	try = func(now time.Time) {
		if c.answerIfRepeated(now, d.call, d.onRepeat) {
			return
		}
		if err := c.checkElementsExist(d.dependency); err != nil {
			d.call.fail(err)
			return
		}
		missing := c.addPastFromState(d.dependency, past)
		if len(missing) == 0 {
			d.decide(now, past)
			return
		}
		format := c.state.Format
		d.call.WithHistory(func(history History) func(time.Time) {
			if err := addPastFromHistory(history, missing, format, past); err != nil {
				return func(time.Time) { d.call.fail(err) }
			}
			// Another of its jobs may have left the state meanwhile, so all is checked again.
			return func(now time.Time) { c.inTurn(now, d.mode, try) }
		})
	}
	c.inTurn(now, d.mode, try)
}

// checkElementsExist refuses a dependency on elements that an array does not have, which would be met at once.
func (c *Core) checkElementsExist(dependency *job.Dependency) *api.Error {
	for _, condition := range dependency.Conditions {
		on := condition.On
		elements, isArray := c.state.ElementsOf(on.ID)
		if isArray && len(on.Indexes) > 0 && !on.Indexes.Overlaps(elements) {
			return invalid("%s: there is no job %.60s to depend on; check --dependency", job.InvalidDependency, on)
		}
	}
	return nil
}

// addPastFromState adds what the state knows to past, and returns the dependency's jobs that are in neither.
func (c *Core) addPastFromState(dependency *job.Dependency, past state.PastResults) (missing []job.ID) {
	seen := map[job.ID]bool{}
	for _, condition := range dependency.Conditions {
		id := condition.On.ID
		if seen[id] || condition.Kind == job.Singleton {
			continue
		}
		seen[id] = true
		result, inState := c.state.PastOf(id)
		if result != nil {
			past[id] = *result
		}
		if _, inPast := past[id]; !inState && !inPast {
			missing = append(missing, id)
		}
	}
	return missing
}

func addPastFromHistory(history History, ids []job.ID, format int, past state.PastResults) *api.Error {
	for _, id := range ids {
		result, err := readPastResult(history, id, format)
		if err != nil {
			return err
		}
		past[id] = result
	}
	return nil
}

// readPastResult finds whether a job failed and, for an array, which of its elements did.
func readPastResult(history History, id job.ID, format int) (state.PastResult, *api.Error) {
	var found, failed bool
	var failedElements []job.Indexes
	err := eachInHistory(history, id, func(j *job.Job) {
		found = true
		if j.State == job.Completed {
			return
		}
		failed = true
		if j.Array != nil && (j.Array.ID == id || j.Array.Shared()) {
			failedElements = append(failedElements, j.Array.Indexes())
		}
	})
	if err != nil {
		return state.PastResult{}, invalid("looking up job %d: %v", id, err)
	}
	if !found {
		const message = "Job dependency problem: there is no job %d to depend on; check --dependency"
		return state.PastResult{}, invalid(message, id)
	}
	return state.NewPastResult(format, failed, job.Union(failedElements...)), nil
}

// waitsFor reports whether a dependency leads to the target, directly or through other waiting jobs.
// Seen is the jobs whose dependencies have been followed already.
func (c *Core) waitsFor(dependency *job.Dependency, target job.ID, seen map[job.ID]bool) bool {
	followed := job.RefSet{}
	for toFollow := undecidedRefs(dependency); len(toFollow) > 0; {
		// The references of one round are merged, since any number of jobs may wait for the same array.
		round := job.NewRefSet(toFollow)
		toFollow = nil
		for id, indexes := range round {
			ref, isNew := followed.Add(job.Ref{ID: id, Indexes: indexes})
			if !isNew {
				continue
			}
			for _, on := range c.state.Select(ref) {
				if on.ID == target {
					return true
				}
				if !seen[on.ID] && on.State == job.Pending {
					seen[on.ID] = true
					toFollow = append(toFollow, undecidedRefs(&on.Request.Dependency)...)
				}
			}
		}
	}
	return false
}

// undecidedRefs lists the jobs that a dependency still waits for.
func undecidedRefs(dependency *job.Dependency) []job.Ref {
	var refs []job.Ref
	for _, condition := range dependency.Conditions {
		if condition.Kind != job.Singleton && condition.Status == "" {
			refs = append(refs, condition.On)
		}
	}
	return refs
}
