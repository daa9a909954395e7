package report

import (
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// Subject is the job or array that `skerry why`, `skerry show` or a mail is about. It takes the reply of api.Why page
// by page, and keeps only sums and a few jobs, since an array may have a million elements.
// The zero value is ready for AddPage. The other methods need at least one job.
type Subject struct {
	Now     time.Time
	Cluster string
	// First is the job with the lowest id.
	First *job.Job

	jobs         int
	firstWaiting *job.Job
	failed       *job.Job
	undelivered  []api.Undelivered
	waiting      *sched.Explanation
	obstacles    map[string]string
	array        arraySum
	advisor      advisor
	// latestAttempt has the jobs that were requeued, and earlierRuns those of their runs that have been added.
	latestAttempt map[job.ID]int
	earlierRuns   map[job.Run]bool
}

// AddPage takes one page of the reply. It never fails, and returns an error only to suit api.Call.EachPage.
func (s *Subject) AddPage(page api.Explained) error {
	if s.latestAttempt == nil { // This is the first page.
		s.Now = page.Now
		s.Cluster = page.Cluster
		s.waiting = page.Waiting
		s.obstacles = page.Obstacles
		s.undelivered = page.Undelivered
		s.latestAttempt = map[job.ID]int{}
		s.earlierRuns = map[job.Run]bool{}
	}
	for _, j := range page.Jobs {
		s.jobs++
		s.First = lowerID(s.First, j)
		if j.State == job.Pending {
			s.firstWaiting = lowerID(s.firstWaiting, j)
		}
		if hasErrorOutput(j) && tellsMore(j, s.failed) {
			s.failed = j
		}
		if j.Array != nil {
			s.array.add(j, s.Now)
		}
		if j.Attempt > 0 {
			s.latestAttempt[j.ID] = j.Attempt
		}
		s.advisor.addLatest(j)
	}
	return nil
}

// lowerID returns the job with the lower id. The first may be nil.
func lowerID(first, other *job.Job) *job.Job {
	if first == nil || other.ID < first.ID {
		return other
	}
	return first
}

// IsArray reports whether the subject is several elements, and so calls for [Subject.Array] instead of [NewJob].
func (s *Subject) IsArray() bool { return s.jobs > 1 || s.First.Array.Shared() }

// Array reports on a subject that is an array.
func (s *Subject) Array() Array {
	a := s.array.report(s.First)
	a.Advice = s.Advice()
	return a
}

// EarlierRuns returns the filter that picks the runs which Advice needs too, and reports whether there are any.
// The caller passes the pages of its reply to AddEarlierRuns.
func (s *Subject) EarlierRuns() (filter api.HistoryFilter, needed bool) {
	ref := job.Ref{ID: s.First.ID}
	if s.jobs > 1 {
		ref.ID = s.First.Array.ID
	}
	filter = api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}, Steps: true}, Duplicates: true}
	return filter, len(s.latestAttempt) > 0
}

// AddEarlierRuns passes over the latest runs, and those that it has seen before.
func (s *Subject) AddEarlierRuns(page api.JobList) {
	for _, j := range page.Jobs {
		if j.Attempt < s.latestAttempt[j.ID] && !s.earlierRuns[j.Run()] {
			s.earlierRuns[j.Run()] = true
			s.advisor.addEarlier(j)
		}
	}
}

// Advice is [Advise] for all the runs that have been added.
func (s *Subject) Advice() *Advice { return s.advisor.advice() }
