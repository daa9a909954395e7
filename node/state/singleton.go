package state

// With --dependency=singleton, a job waits for all of its owner's earlier jobs of the same name.

import (
	"maps"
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
}

// oldest is the submission whose turn it is.
func (g *singletonGroup) oldest() job.ID { return slices.Min(slices.Collect(maps.Keys(g.records))) }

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
		group.records[submission]++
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
