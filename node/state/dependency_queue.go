package state

// One failure can cancel a chain of dependent jobs of any length. So a change only queues the jobs that it may
// concern, and Apply works the queues off at its end, without recursion.
//
// An element's start or end must not cost by the jobs that wait for its array. Those are queued only when the whole
// array has started or ended, or when the elements that they name have (see dependency_watch.go).

import "skerry/job"

// dependencyWork is what the entry that is being applied has left to do for the jobs that wait on others.
type dependencyWork struct {
	// changed is the jobs and arrays whose waiters must all be rechecked.
	changed idSet
	// recheck is waiting jobs, in the order in which they are rechecked.
	recheck []job.ID
	// counterparts is ended elements, by which the arrays that wait for them with aftercorr must be split.
	counterparts []counterparts
	// pairs is format 1's form of counterparts.
	pairs []pair
}

// queueDependents queues the jobs that a job's change of state may concern. Old is nil for a new job.
func (s *State) queueDependents(old, j *job.Job) {
	if old != nil && j.State.Ended() {
		s.queueNextSingleton(old)
	}
	if j.State == job.Pending || j.State == job.Completing {
		return // No condition is decided by these.
	}
	if j.Array != nil {
		s.watches.wake(j.Array)
	}
	if s.inFormat1() {
		s.queueWaiters(j)
		return
	}
	if j.Array == nil || j.ID != j.Array.ID {
		s.noteChanged(j.ID)
	}
	if j.Array == nil {
		return
	}
	array := s.arrays[j.Array.ID]
	wasWaiting := old == nil || old.State == job.Pending
	lastToStart := wasWaiting && array.waiting.empty()
	if lastToStart || array.unfinished.empty() {
		s.noteChanged(j.Array.ID)
	}
	if j.State.Ended() && len(s.followers[j.Array.ID]) > 0 {
		s.work.counterparts = append(s.work.counterparts, counterpartsOf(j))
	}
}

func (s *State) noteChanged(id job.ID) {
	if len(s.waiters[id]) > 0 {
		s.work.changed[id] = struct{}{}
	}
}

// settleDependencies works until every queue is empty. Their order decides which ids split arrays get.
func (s *State) settleDependencies() {
	work := &s.work
	for {
		switch {
		case len(work.counterparts) > 0:
			ended := work.counterparts
			work.counterparts = nil
			s.splitWaiters(ended)
		case len(work.pairs) > 0:
			next := dequeue(&work.pairs)
			s.separate(next.record, next.index, nil)
		case len(work.recheck) > 0:
			s.recheckDependency(dequeue(&work.recheck), nil)
		case len(work.changed) > 0 || len(s.watches.needElement) > 0:
			s.queueRechecks()
		default:
			s.restChanges = emptied(s.restChanges)
			return
		}
	}
}

// queueRechecks queues the waiters of all that has changed, and those whose elements have got far enough.
func (s *State) queueRechecks() {
	due := s.pickWatches()
	if s.inFormat1() {
		return // It has queued every waiter already.
	}
	for id := range s.work.changed {
		for waiter := range s.waiters[id] {
			due[waiter] = struct{}{}
		}
	}
	s.work.changed = emptied(s.work.changed)
	s.work.recheck = due.sorted()
}

// emptied replaces a map that is not empty. Clearing would keep its size, by which each later loop over it costs.
func emptied[M ~map[K]V, K comparable, V any](m M) M {
	if len(m) == 0 {
		return m
	}
	return M{}
}

func dequeue[T any](queue *[]T) T {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}
