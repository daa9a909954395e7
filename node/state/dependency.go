package state

import (
	"maps"
	"slices"

	"skerry/job"
)

// PastResult is how a job or a whole array ended. The leader puts it in an event,
// since the job may be gone from the state, and Apply never reads history.
type PastResult struct {
	Failed bool `json:"failed,omitzero"`
	// Failures is the elements of an array that failed. In format 1 they are listed one by one, as Indexes.
	Failures job.Indexes `json:"failures,omitzero" format:"2"`
	Indexes  []int       `json:"indexes,omitzero"`
}

// NewPastResult describes an end in the given format.
func NewPastResult(format int, failed bool, failures job.Indexes) PastResult {
	if format < 2 {
		return PastResult{Failed: failed, Indexes: slices.Collect(failures.All())}
	}
	return PastResult{Failed: failed, Failures: failures}
}

func (p PastResult) failures() job.Indexes {
	if len(p.Indexes) > 0 {
		return job.IndexesOf(slices.Clone(p.Indexes))
	}
	return p.Failures
}

// failedAmong reports whether any of some elements failed. With none named or none known, it goes by the whole.
func (p PastResult) failedAmong(indexes job.Indexes) bool {
	if len(indexes) == 0 || len(p.Indexes)+len(p.Failures) == 0 {
		return p.Failed
	}
	if len(p.Failures) > 0 {
		return len(indexes.Intersect(p.Failures)) > 0
	}
	for i := range indexes.All() {
		if _, failed := slices.BinarySearch(p.Indexes, i); failed {
			return true
		}
	}
	return false
}

// PastResults is by job or array id.
type PastResults map[job.ID]PastResult

// PastOf tells whether the state knows a job or an array, and how it ended if it has.
func (s *State) PastOf(id job.ID) (past *PastResult, known bool) {
	if t := s.arrays[id]; t != nil {
		if t.open == 0 {
			past = new(NewPastResult(s.Format, len(t.failed) > 0, t.failed.ranges()))
		}
		return past, true
	}
	j := s.jobs[id]
	if j != nil && j.State.Ended() {
		past = &PastResult{Failed: j.State != job.Completed}
	}
	return past, j != nil
}

// progress is how far the target of a condition has got.
type progress struct{ started, ended, failed bool }

func progressOf(j *job.Job) progress {
	return progress{j.State != job.Pending, j.State.Ended(), j.State.Ended() && j.State != job.Completed}
}

func (s *State) progress(on job.Ref, pasts PastResults) progress {
	t := s.arrays[on.ID]
	switch j := s.jobs[on.ID]; {
	case t == nil && j != nil:
		return progressOf(j)
	case t == nil:
		return progress{true, true, pasts[on.ID].failedAmong(on.Indexes)}
	case len(on.Indexes) == 0:
		return progress{t.waiting == 0, t.open == 0, len(t.failed) > 0}
	}
	p := progress{started: true, ended: true, failed: t.failed.hasAny(on.Indexes)}
	for _, j := range s.Select(on) {
		p.started, p.ended = p.started && progressOf(j).started, p.ended && progressOf(j).ended
	}
	return p
}

func (s *State) verdict(j *job.Job, c job.Condition, pasts PastResults) job.Verdict {
	if c.Kind == job.Singleton {
		if s.namesakes[nameOf(j)].first() == origin(j) {
			return job.Met
		}
		return ""
	}
	if c.Kind == job.AfterCorr && j.Array != nil && !j.Array.Shared() && s.hasCounterpart(c.On.ID, j.Array.Index) {
		c.On.Indexes = indexesOf(j)
	}
	switch p := s.progress(c.On, pasts); {
	case c.Kind == job.After && p.started, c.Kind == job.AfterAny && p.ended:
		return job.Met
	case !p.ended:
		return ""
	case p.failed == (c.Kind == job.AfterNotOK):
		return job.Met
	}
	return job.Never
}

// hasCounterpart reports whether an element goes by the same index of an array, and not by the whole.
func (s *State) hasCounterpart(array job.ID, index int) bool {
	elements, isArray := s.ElementsOf(array)
	if !isArray {
		return s.jobs[array] == nil // If it was an array, its Past knows each element.
	}
	return s.inFormat1() || elements.Has(index)
}

// judge brings the conditions of a waiting job up to date, and cancels it if it can never start.
func (s *State) judge(id job.ID, pasts PastResults) {
	j := s.jobs[id]
	if j == nil || j.State != job.Pending || j.Request.Dependency.Verdict() != "" {
		return
	}
	j = edit(j)
	d := &j.Request.Dependency
	changed := false
	for i, c := range d.Conditions {
		if c.Status != "" {
			continue
		}
		c.Status, c.Whole = s.verdict(j, c, pasts), s.arrays[c.On.ID] != nil && len(c.On.Indexes) == 0
		if c.Status == "" && c.Whole == d.Conditions[i].Whole {
			continue
		}
		if !changed {
			d.Conditions = slices.Clone(d.Conditions)
			changed = true
		}
		d.Conditions[i] = c
		if c.Delay > 0 && c.Status != "" {
			from := s.now
			if on := s.jobs[c.On.ID]; on != nil && !on.Started.IsZero() {
				from = on.Started
			}
			if begin := from.Add(c.Delay); begin.After(j.Request.Begin) {
				j.Request.Begin = begin
			}
		}
	}
	if changed {
		s.putJudged(j)
	}
}

// putJudged stores a job whose conditions have changed, or cancels it if it can never start.
func (s *State) putJudged(j *job.Job) {
	d := &j.Request.Dependency
	if d.Verdict() != job.Never || d.Keep {
		s.put(j)
		return
	}
	detail := d.String()
	if len(detail) > job.MaxText && !s.inFormat1() {
		detail = detail[:job.MaxText] + "..."
	}
	s.stop(j, &job.Cause{Kind: job.ByDependency, Detail: detail})
}

// judgeAnew is judge for a dependency that has just been set. The elements of an
// array whose counterparts have already ended get records of their own.
func (s *State) judgeAnew(id job.ID, pasts PastResults) {
	if s.inFormat1() {
		s.separateEnded(id, pasts)
		s.judge(id, pasts)
		return
	}
	for _, part := range s.splitByEnded(id, pasts) {
		s.judge(part, pasts)
	}
}

// wakeWaiters queues for judging the jobs that a change of state may concern.
func (s *State) wakeWaiters(old, j *job.Job) {
	if old != nil && j.State.Ended() {
		s.wakeSingleton(old)
	}
	if j.State == job.Pending || j.State == job.Completing {
		return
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
		s.counterparts = append(s.counterparts, counterpartsOf(j))
	}
}

// noteChanged has the waiters of a job or an array judged once, however many of its records one entry changes.
func (s *State) noteChanged(id job.ID) {
	if len(s.waiters[id]) > 0 {
		s.changed[id] = struct{}{}
	}
}

// settleDependencies works off the queues, without recursion: one failure can cancel a chain of any length.
func (s *State) settleDependencies() {
	for {
		switch {
		case len(s.counterparts) > 0:
			ended := s.counterparts
			s.counterparts = nil
			s.splitWaiters(ended)
		case len(s.pairs) > 0:
			p := shift(&s.pairs)
			s.separate(p.record, p.index, nil)
		case len(s.recheck) > 0:
			s.judge(shift(&s.recheck), nil)
		case len(s.changed) > 0:
			for _, id := range s.changed.sorted() {
				s.recheck = append(s.recheck, s.waiters[id].sorted()...)
			}
			s.changed = idSet{}
		default:
			return
		}
	}
}

// shift takes the first of a queue.
func shift[T any](queue *[]T) T {
	first := (*queue)[0]
	*queue = (*queue)[1:]
	return first
}

func (s *State) indexDependency(j *job.Job, present bool) {
	if j.State.Ended() {
		return
	}
	name := nameOf(j)
	if s.namesakes[name] == nil {
		s.namesakes[name] = &namesakes{records: map[job.ID]int{}}
	}
	n := s.namesakes[name]
	for _, c := range j.Request.Dependency.Conditions {
		switch {
		case c.Status != "" || j.State != job.Pending:
		case c.Kind == job.Singleton:
			if n.waiting == nil {
				n.waiting = map[job.ID]idSet{}
			}
			mark(n.waiting, origin(j), j.ID, present)
		default:
			mark(s.waiters, c.On.ID, j.ID, present)
		}
	}
	if present {
		n.records[origin(j)]++
	} else if n.records[origin(j)]--; n.records[origin(j)] == 0 {
		delete(n.records, origin(j))
	}
	if len(n.records) == 0 {
		delete(s.namesakes, name)
	}
}

type jobName struct {
	uid  uint32
	name string
}

func nameOf(j *job.Job) jobName { return jobName{j.User.UID, j.Request.Name} }

// namesakes is a user's unfinished jobs of one name, by the submission that they came from.
type namesakes struct {
	records map[job.ID]int
	waiting map[job.ID]idSet // Those with a singleton condition.
}

func origin(j *job.Job) job.ID {
	if j.Array != nil {
		return j.Array.ID
	}
	return j.ID
}

func (n *namesakes) first() job.ID { return slices.Min(slices.Collect(maps.Keys(n.records))) }

// wakeSingleton queues the next in line after a job has ended or changed its name.
func (s *State) wakeSingleton(old *job.Job) {
	if n := s.namesakes[nameOf(old)]; n != nil && len(n.waiting) > 0 {
		s.recheck = append(s.recheck, n.waiting[n.first()].sorted()...)
	}
}
