package state

// With --dependency=singleton, a job waits for all of its owner's earlier jobs of the same name.
// Each job of a sweep may have a name of its own, so a user's jobs are grouped by name only once one of them asks for
// that. Whether they are makes no difference to what Apply does.

import (
	"cmp"
	"slices"

	"skerry/job"
)

// singletonGroup is a user's unfinished jobs of one name. It goes by submissionID, so an array counts as one.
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

// singletonGroupOf finds the group of a job's name. It returns nil if there is none, and then nobody waits for it.
func (s *State) singletonGroupOf(j *job.Job) *singletonGroup {
	if owner := s.users[j.User.UID]; owner != nil {
		return owner.singletons[j.Request.Name]
	}
	return nil
}

// indexSingleton adds a job to the group of its name, or removes it, if its owner's jobs are grouped.
func (s *State) indexSingleton(j *job.Job, present bool) {
	owner := s.users[j.User.UID]
	if owner == nil {
		return // The job was its owner's last, and the groups have gone with the user's state.
	}
	if owner.singletons == nil && waitsAsSingleton(j) {
		s.groupOthersByName(owner, j)
	}
	if owner.singletons != nil {
		owner.groupByName(j, present)
	}
}

// groupOthersByName begins a user's groups, with all of the user's jobs but the one that is being stored.
func (s *State) groupOthersByName(owner *userState, j *job.Job) {
	others := slices.DeleteFunc(slices.Concat(owner.pending.all(), s.Booked(), s.Ended()), func(other *job.Job) bool {
		return other.User.UID != j.User.UID || other.ID == j.ID
	})
	// In this order each goes at the end of its group.
	slices.SortFunc(others, func(a, b *job.Job) int { return cmp.Compare(submissionID(a), submissionID(b)) })
	owner.singletons = map[string]*singletonGroup{}
	for _, other := range others {
		owner.groupByName(other, true)
	}
}

// groupByName adds an unfinished job to the group of its name, or removes it.
func (a *userState) groupByName(j *job.Job, present bool) {
	if j.State.Ended() {
		return
	}
	name := j.Request.Name
	if a.singletons[name] == nil {
		a.singletons[name] = new(singletonGroup)
	}
	group := a.singletons[name]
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
		delete(a.singletons, name)
	}
}

func waitsAsSingleton(j *job.Job) bool {
	undecided := func(c job.Condition) bool { return c.Kind == job.Singleton && c.Status == "" }
	return j.State == job.Pending && slices.ContainsFunc(j.Request.Dependency.Conditions, undecided)
}

// queueNextSingleton has the next in turn rechecked, after a job has ended or changed its name.
func (s *State) queueNextSingleton(old *job.Job) {
	if group := s.singletonGroupOf(old); group != nil && len(group.waiting) > 0 {
		s.work.recheck = append(s.work.recheck, group.waiting[group.oldest()].sorted()...)
	}
}
