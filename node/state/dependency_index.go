package state

// This file keeps track of which waiting jobs have an undecided condition on which job or array.

import (
	"maps"
	"slices"

	"skerry/job"
)

// waiterIndex counts, for each job or array, the conditions that each waiting job has on it.
type waiterIndex map[job.ID]map[job.ID]int

// of lists the waiters of a job or an array, in order.
func (x waiterIndex) of(id job.ID) []job.ID { return slices.Sorted(maps.Keys(x[id])) }

// count adds one condition, or removes it. It keeps no empty map.
func (x waiterIndex) count(on, waiter job.ID, present bool) {
	if present {
		if x[on] == nil {
			x[on] = map[job.ID]int{}
		}
		x[on][waiter]++
		return
	}
	x[on][waiter]--
	if x[on][waiter] == 0 {
		delete(x[on], waiter)
	}
	if len(x[on]) == 0 {
		delete(x, on)
	}
}

// indexConditions follows the replacement of old by j, either of which may be nil.
// A job may have thousands of conditions, so it touches only those that differ.
func (s *State) indexConditions(old, j *job.Job) {
	before := conditionsInForce(old)
	after := conditionsInForce(j)
	// Aftercorr means one thing to a shared record, and another to an element.
	sameSort := old != nil && j != nil && old.Array.Shared() == j.Array.Shared()
	for i := range max(len(before), len(after)) {
		if sameSort && i < len(before) && i < len(after) && sameWait(&before[i], &after[i]) {
			continue
		}
		if i < len(before) {
			s.indexCondition(old, i, false)
		}
		if i < len(after) {
			s.indexCondition(j, i, true)
		}
	}
}

// conditionsInForce is the conditions of a job that waits. It accepts nil.
func conditionsInForce(j *job.Job) []job.Condition {
	if j == nil || j.State != job.Pending {
		return nil
	}
	return j.Request.Dependency.Conditions
}

func sameWait(a, b *job.Condition) bool {
	return a.Kind == b.Kind && a.Status == b.Status && a.On.ID == b.On.ID && slices.Equal(a.On.Indexes, b.On.Indexes)
}

// indexCondition adds the i-th condition of a waiting job to the indexes if it is undecided, or removes it.
func (s *State) indexCondition(j *job.Job, i int, present bool) {
	condition := &j.Request.Dependency.Conditions[i]
	if condition.Status != "" || condition.Kind == job.Singleton {
		return
	}
	s.waiters.count(condition.On.ID, j.ID, present)
	if condition.Kind == job.AfterCorr && j.Array.Shared() {
		s.followers.count(condition.On.ID, j.ID, present)
	}
	if len(condition.On.Indexes) == 0 && !wantsCounterpart(j, condition) {
		return
	}
	if present {
		s.watches.add(conditionID{j.ID, i})
	} else {
		s.watches.remove(conditionID{j.ID, i})
	}
}
