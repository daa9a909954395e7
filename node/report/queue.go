package report

import (
	"cmp"
	"maps"
	"slices"

	"skerry/job"
	"skerry/node/api"
)

// maxRecoveredNamed bounds the jobs that the problem about a recovery names.
const maxRecoveredNamed = 50

// QueueSum is all that a Status needs of the queue, so that a long one can be read page by page.
// Its zero value is an empty queue.
type QueueSum struct {
	byUser    map[string]*UserQueue
	preempted []*job.Job
	// stuck counts the jobs that can never start, of which firstStuck is the first.
	stuck      int
	firstStuck *job.Job
	// recovered counts the jobs that are held since a recovery, and recoveredLabels names the first of them.
	recovered       int
	recoveredLabels []string
}

// Add counts more jobs.
func (q *QueueSum) Add(jobs []*job.Job) {
	if q.byUser == nil {
		q.byUser = map[string]*UserQueue{}
	}
	for _, j := range jobs {
		if j.State.Ended() {
			continue
		}
		if q.byUser[j.User.Name] == nil {
			q.byUser[j.User.Name] = &UserQueue{User: j.User.Name, Reasons: map[job.Reason]int{}}
		}
		q.byUser[j.User.Name].add(j)
		q.NoteProblems(j, j.Wait.Reason)
	}
}

// NoteProblems is the part of Add that [QueueSum.Problems] needs. It takes the job's reason for waiting apart, since a
// job in the state has none.
func (q *QueueSum) NoteProblems(j *job.Job, reason job.Reason) {
	if j.State == job.Completing && j.Cause != nil && j.Cause.Kind == job.ByPreemption {
		q.preempted = append(q.preempted, j)
	}
	if j.State != job.Pending {
		return
	}
	if isPermanent(reason) {
		q.stuck++
		q.firstStuck = cmp.Or(q.firstStuck, j)
	}
	if j.Recovered && j.Hold != "" {
		q.recovered++
		if q.recovered <= maxRecoveredNamed {
			q.recoveredLabels = append(q.recoveredLabels, labelOf(j))
		}
	}
}

// Problems lists those of a Status that come from the queue.
func (q *QueueSum) Problems() []api.QueueProblem {
	var found problemList
	found.addPreemptions(q)
	found.addJobsThatCannotStart(q)
	found.addJobsHeldSinceRecovery(q)
	var problems []api.QueueProblem
	for _, problem := range found {
		problems = append(problems, api.QueueProblem{What: problem.What, Remedy: problem.Remedy})
	}
	return problems
}

// users lists first the users with the most CPUs, and then those with the most waiting jobs.
func (q *QueueSum) users() []UserQueue {
	busiestFirst := func(a, b *UserQueue) int {
		return cmp.Or(cmp.Compare(b.CPUs, a.CPUs), cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.User, b.User))
	}
	users := []UserQueue{}
	for _, queue := range slices.SortedFunc(maps.Values(q.byUser), busiestFirst) {
		users = append(users, *queue)
	}
	return users
}
