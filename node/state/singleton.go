package state

// With --dependency=singleton, a job waits for all of its owner's earlier jobs of the same name.

import (
	"cmp"
	"slices"

	"skerry/job"
)

// jobName is a name among one user's jobs.
type jobName struct {
	uid  uint32
	name string
}

func nameOf(j *job.Job) jobName { return jobName{j.User.UID, j.Request.Name} }

// singletonGroup is a user's unfinished jobs of one name. It goes by submissionID, so an array counts as one.
// Each job of a sweep may have a name of its own, so a group of one must be small.
type singletonGroup struct {
	// submissions is by rising id. It also has some with no records, so that a removal need not shift it.
	submissions []submissionRecords
	// live counts those of them that have records.
	live int
	// waiting is the records whose singleton condition is undecided.
	waiting map[job.ID]idSet
}

// submissionRecords is how many unfinished records one submission has.
type submissionRecords struct {
	id      job.ID
	records int
}

// oldest is the submission whose turn it is.
func (g *singletonGroup) oldest() job.ID {
	for g.submissions[0].records == 0 {
		g.submissions = g.submissions[1:]
	}
	return g.submissions[0].id
}

func (g *singletonGroup) find(submission job.ID) (at int, found bool) {
	byID := func(s submissionRecords, id job.ID) int { return cmp.Compare(s.id, id) }
	return slices.BinarySearchFunc(g.submissions, submission, byID)
}

// addRecord counts one more record of a submission.
func (g *singletonGroup) addRecord(submission job.ID) {
	at, found := g.find(submission)
	if !found {
		g.submissions = slices.Insert(g.submissions, at, submissionRecords{id: submission})
	}
	if g.submissions[at].records == 0 {
		g.live++
	}
	g.submissions[at].records++
	if len(g.submissions) > 2*g.live {
		g.submissions = slices.DeleteFunc(g.submissions, func(s submissionRecords) bool { return s.records == 0 })
	}
}

// removeRecord undoes addRecord.
func (g *singletonGroup) removeRecord(submission job.ID) {
	at, _ := g.find(submission)
	g.submissions[at].records--
	if g.submissions[at].records == 0 {
		g.live--
	}
}

// indexSingleton adds an unfinished job to the group of its name, or removes it.
func (s *State) indexSingleton(j *job.Job, present bool) {
	if j.State.Ended() {
		return
	}
	name := nameOf(j)
	if s.singletons[name] == nil {
		s.singletons[name] = new(singletonGroup)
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
	group.removeRecord(submission)
	if group.live == 0 {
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
