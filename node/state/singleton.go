package state

// With --dependency=singleton, a job waits for all of its owner's earlier jobs of the same name.

import (
	"slices"

	"skerry/job"
)

// jobName is a name among one user's jobs.
type jobName struct {
	uid  uint32
	name string
}

func nameOf(j *job.Job) jobName { return jobName{j.User.UID, j.Request.Name} }

// singletonGroup is a user's unfinished jobs of one name. Both maps are by submissionID, so an array counts as one.
type singletonGroup struct {
	records map[job.ID]int
	// waiting is the records whose singleton condition is undecided.
	waiting map[job.ID]idSet
	// order is the keys of records, rising. It also has some that have gone, so that a removal need not shift it.
	order []job.ID
}

// oldest is the submission whose turn it is.
func (g *singletonGroup) oldest() job.ID {
	for g.records[g.order[0]] == 0 {
		g.order = g.order[1:]
	}
	return g.order[0]
}

// addRecord counts one more record of a submission.
func (g *singletonGroup) addRecord(submission job.ID) {
	g.records[submission]++
	if i, found := slices.BinarySearch(g.order, submission); !found {
		g.order = slices.Insert(g.order, i, submission)
	}
	if len(g.order) > 2*len(g.records) {
		g.order = slices.DeleteFunc(g.order, func(id job.ID) bool { return g.records[id] == 0 })
	}
}

// indexSingleton adds an unfinished job to the group of its name, or removes it.
func (s *State) indexSingleton(j *job.Job, present bool) {
	if j.State.Ended() {
		return
	}
	name := nameOf(j)
	if s.singletons[name] == nil {
		s.singletons[name] = &singletonGroup{records: map[job.ID]int{}}
	}
	group := s.singletons[name]
	submission := submissionID(j)
	if waitsAsSingleton(j) {
		if group.waiting == nil {
			group.waiting = map[job.ID]idSet{}
		}
		setMember(group.waiting, submission, j.ID, present)
	}
	if present {
		group.addRecord(submission)
		return
	}
	group.records[submission]--
	if group.records[submission] == 0 {
		delete(group.records, submission)
	}
	if len(group.records) == 0 {
		delete(s.singletons, name)
	}
}

func waitsAsSingleton(j *job.Job) bool {
	undecided := func(c job.Condition) bool { return c.Kind == job.Singleton && c.Status == "" }
	return j.State == job.Pending && slices.ContainsFunc(j.Request.Dependency.Conditions, undecided)
}

// queueNextSingleton has the next in turn rechecked, after a job has ended or changed its name.
func (s *State) queueNextSingleton(old *job.Job) {
	if group := s.singletons[nameOf(old)]; group != nil && len(group.waiting) > 0 {
		s.work.recheck = append(s.work.recheck, group.waiting[group.oldest()].sorted()...)
	}
}
