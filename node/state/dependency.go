package state

import (
	"maps"
	"slices"

	"skerry/job"
)

// Past is how a job or a whole array ended. The leader puts it in an event,
// since the job may be gone from the state, and Apply never reads history.
type Past struct {
	Failed  bool  `json:"failed,omitzero"`
	Indexes []int `json:"indexes,omitzero"` // Of an array: the elements that failed, rising.
}

// Pasts is by job or array id.
type Pasts map[job.ID]Past

// PastOf tells whether the state knows a job or an array, and how it ended if it has.
func (s *State) PastOf(id job.ID) (past *Past, known bool) {
	if t := s.arrays[id]; t != nil {
		if t.open == 0 {
			past = &Past{Failed: len(t.failed) > 0, Indexes: t.failures()}
		}
		return past, true
	}
	j := s.jobs[id]
	if j != nil && j.State.Ended() {
		past = &Past{Failed: j.State != job.Completed}
	}
	return past, j != nil
}

// progress is how far the target of a condition has got.
type progress struct{ started, ended, failed bool }

func progressOf(j *job.Job) progress {
	return progress{j.State != job.Pending, j.State.Ended(), j.State.Ended() && j.State != job.Completed}
}

func (s *State) progress(on job.Ref, pasts Pasts) progress {
	t := s.arrays[on.ID]
	switch j := s.jobs[on.ID]; {
	case t == nil && j != nil:
		return progressOf(j)
	case t == nil:
		past := pasts[on.ID]
		if len(on.Indexes) > 0 && len(past.Indexes) > 0 {
			past.Failed = false
			for i := range on.Indexes.All() {
				_, failed := slices.BinarySearch(past.Indexes, i)
				past.Failed = past.Failed || failed
			}
		}
		return progress{true, true, past.Failed}
	case len(on.Indexes) == 0:
		return progress{t.waiting == 0, t.open == 0, len(t.failed) > 0}
	}
	p := progress{started: true, ended: true}
	for _, j := range s.Select(on) {
		p.started, p.ended = p.started && progressOf(j).started, p.ended && progressOf(j).ended
	}
	for i := range on.Indexes.All() {
		_, failed := t.failed[i]
		p.failed = p.failed || failed
	}
	return p
}

func (s *State) verdict(j *job.Job, c job.Condition, pasts Pasts) job.Verdict {
	if c.Kind == job.Singleton {
		if s.namesakes[nameOf(j)].first() == origin(j) {
			return job.Met
		}
		return ""
	}
	if c.Kind == job.AfterCorr && j.Array != nil && !j.Array.Shared() && (s.arrays[c.On.ID] != nil || s.jobs[c.On.ID] == nil) {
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

// judge brings the conditions of a waiting job up to date, and cancels it if it can never start.
func (s *State) judge(id job.ID, pasts Pasts) {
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
			d.Conditions, changed = slices.Clone(d.Conditions), true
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
	switch {
	case d.Verdict() == job.Never && !d.Keep:
		s.stop(j, &job.Cause{Kind: job.ByDependency, Detail: d.String()})
	case changed:
		s.put(j)
	}
}

// judgeAnew is judge for a dependency that has just been set. The elements of an
// array whose counterparts have already ended get records of their own.
func (s *State) judgeAnew(id job.ID, pasts Pasts) {
	j := s.jobs[id]
	for _, c := range j.Request.Dependency.Conditions {
		if c.Kind != job.AfterCorr || !j.Array.Shared() {
			continue
		}
		if whole := s.progress(c.On, pasts); whole.ended && !whole.failed {
			continue
		}
		for i := range j.Array.Waiting.All() {
			if s.spans(c.On.ID, i) && s.progress(job.Ref{ID: c.On.ID, Indexes: job.IndexesOf([]int{i})}, pasts).ended {
				s.separate(id, i, pasts)
			}
		}
	}
	s.judge(id, pasts)
}

// spans is false for an index outside an array's range. Its element has no counterpart, so it waits for the whole array.
func (s *State) spans(array job.ID, index int) bool {
	if t := s.arrays[array]; t != nil {
		for id := range t.records {
			a := s.jobs[id].Array
			return a.Min <= index && index <= a.Max
		}
	}
	return true
}

// separate judges one element of a shared record by itself, if it is still in there.
func (s *State) separate(record job.ID, index int, pasts Pasts) {
	if j := s.jobs[record]; j.State == job.Pending && j.Array.Shared() && j.Array.Waiting.Has(index) {
		element := s.detach(j, job.IndexesOf([]int{index}))
		s.put(element)
		s.judge(element.ID, pasts)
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
	s.recheck = append(s.recheck, s.waiters[j.ID].sorted()...)
	if j.Array == nil {
		return
	}
	for _, id := range s.waiters[j.Array.ID].sorted() {
		waiter := s.jobs[id]
		pairs := func(c job.Condition) bool { return c.Kind == job.AfterCorr && c.On.ID == j.Array.ID }
		if j.State.Ended() && waiter.Array.Shared() && slices.ContainsFunc(waiter.Request.Dependency.Conditions, pairs) {
			for i := range indexesOf(j).All() {
				s.pairs = append(s.pairs, pair{id, i})
			}
		}
		s.recheck = append(s.recheck, id)
	}
}

// pair is an element of a shared record whose counterpart has ended.
type pair struct {
	record job.ID
	index  int
}

// settleDependencies works off the queues, without recursion: one failure can cancel a chain of any length.
func (s *State) settleDependencies() {
	for len(s.pairs)+len(s.recheck) > 0 {
		if len(s.pairs) > 0 {
			p := s.pairs[0]
			s.pairs = s.pairs[1:]
			s.separate(p.record, p.index, nil)
			continue
		}
		id := s.recheck[0]
		s.recheck = s.recheck[1:]
		s.judge(id, nil)
	}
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
