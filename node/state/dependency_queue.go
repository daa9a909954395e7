package state

// One failure can cancel a chain of dependent jobs of any length. So a change only queues the jobs that it may
// concern, and Apply works the queues off at its end, without recursion.

import "skerry/job"

// dependencyWork is what the entry that is being applied has left to do for the jobs that wait on others.
type dependencyWork struct {
	// changed is the jobs and arrays whose waiters must be rechecked, once however many of their records have changed.
	changed idSet
	// recheck is waiting jobs, in the order in which they are rechecked.
	recheck []job.ID
	// counterparts is ended elements, by which the arrays that wait for them with aftercorr must be split.
	counterparts []counterparts
	// pairs is format 1's form of counterparts.
	pairs []pair
}

// indexDependency adds a waiting job to the waiters of each job that it still depends on, or removes it from them.
func (s *State) indexDependency(j *job.Job, present bool) {
	if j.State != job.Pending {
		return
	}
	for _, condition := range j.Request.Dependency.Conditions {
		if condition.Status == "" && condition.Kind != job.Singleton {
			setMember(s.waiters, condition.On.ID, j.ID, present)
		}
	}
}

// queueDependents queues the jobs that a job's change of state may concern. Old is nil for a new job.
func (s *State) queueDependents(old, j *job.Job) {
	if old != nil && j.State.Ended() {
		s.queueNextSingleton(old)
	}
	if j.State == job.Pending || j.State == job.Completing {
		return // No condition is decided by these.
	}
	if s.inFormat1() {
		s.queueWaiters(j)
		return
	}
	s.noteChanged(j.ID)
	if j.Array == nil {
		return
	}
	s.noteChanged(j.Array.ID)
	if j.State.Ended() && len(s.waiters[j.Array.ID]) > 0 {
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
		case len(work.changed) > 0:
			for _, id := range work.changed.sorted() {
				work.recheck = append(work.recheck, s.waiters[id].sorted()...)
			}
			work.changed = idSet{}
		default:
			return
		}
	}
}

func dequeue[T any](queue *[]T) T {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}
