package api

// The waiting jobs of a long queue differ in their ids, names and times, and come in a few kinds otherwise. So a brief
// listing sends the first job of each kind whole, and only those differences of the rest.

import (
	"slices"
	"time"

	"skerry/job"
)

// maxKinds bounds the jobs that each job is compared with.
const maxKinds = 64

// foldedJob stands for a waiting job that is the same as an earlier one in all but these fields.
type foldedJob struct {
	_ struct{} `cbor:",toarray"`
	// Like is the index of that earlier job among those that are sent whole, and Follows is how many come before.
	Like    int
	Follows int

	ID             job.ID
	Name           string
	Submitted      int64 // Times are in Unix nanoseconds, or zero.
	ExpectedStart  int64
	Priority       int64
	TimeLimit      time.Duration
	AskedTimeLimit time.Duration
}

// Folder folds the jobs of one page of a brief listing. [Call.Decode] gives every job back whole.
type Folder struct {
	// Folded is for JobList.Folded.
	Folded []foldedJob
	whole  int
	// kinds has the latest jobs that went whole and that others could be like, oldest first.
	kinds []kind
}

// kind is a job that went whole, with its index among those.
type kind struct {
	job   *job.Job
	index int
}

// Fold takes the next job, and reports whether it is now in Folded. If not, the caller must send it whole.
// It does not keep j.
func (f *Folder) Fold(j *job.Job) bool {
	if !canFold(j) {
		f.whole++
		return false
	}
	for _, kind := range slices.Backward(f.kinds) {
		if isLike(j, kind.job) {
			f.Folded = append(f.Folded, fold(j, kind.index, f.whole))
			return true
		}
	}
	if len(f.kinds) == maxKinds {
		f.kinds = f.kinds[1:]
	}
	f.kinds = append(f.kinds, kind{job: new(*j), index: f.whole})
	f.whole++
	return false
}

// canFold picks jobs that have never run, since all that a run sets is then empty.
func canFold(j *job.Job) bool {
	hasNotRun := j.State == job.Pending && j.Attempt == 0 && j.Cause == nil && j.Avoid == nil
	startFits := fromNanoseconds(toNanoseconds(j.Wait.Start)).Equal(j.Wait.Start) // It may be centuries away.
	return hasNotRun && j.Array == nil && j.Wait.Nodes == nil && startFits
}

// isLike compares the fields that a brief listing has of such jobs, apart from those of foldedJob.
func isLike(j, other *job.Job) bool {
	a := &j.Request
	b := &other.Request
	return j.User.UID == other.User.UID && j.User.Name == other.User.Name && a.Shape().Equal(b.Shape()) &&
		j.Hold == other.Hold && j.Priority == other.Priority && j.Recovered == other.Recovered &&
		j.Partition == other.Partition && j.Wait.Reason == other.Wait.Reason &&
		a.Batch == b.Batch && slices.Equal(a.Partitions, b.Partitions) && a.Reservation == b.Reservation &&
		a.Account == b.Account && a.QOS == b.QOS && a.Nice == b.Nice && a.Begin.Equal(b.Begin)
}

func fold(j *job.Job, like, follows int) foldedJob {
	return foldedJob{
		Like:           like,
		Follows:        follows,
		ID:             j.ID,
		Name:           j.Request.Name,
		Submitted:      toNanoseconds(j.Submitted),
		ExpectedStart:  toNanoseconds(j.Wait.Start),
		Priority:       j.Wait.Priority,
		TimeLimit:      j.TimeLimit,
		AskedTimeLimit: j.Request.TimeLimit,
	}
}

// unfold puts each folded job back among the whole ones.
func (l *JobList) unfold() {
	l.convertFormat1()
	if len(l.Folded) == 0 {
		return
	}
	all := make([]*job.Job, 0, len(l.Jobs)+len(l.Folded))
	taken := 0
	for _, folded := range l.Folded {
		all = append(all, l.Jobs[taken:folded.Follows]...)
		taken = folded.Follows
		all = append(all, folded.expand(l.Jobs[folded.Like]))
	}
	l.Jobs = append(all, l.Jobs[taken:]...)
	l.Folded = nil
}

func (f *foldedJob) expand(like *job.Job) *job.Job {
	j := new(*like)
	j.ID = f.ID
	j.Request.Name = f.Name
	j.Submitted = fromNanoseconds(f.Submitted)
	j.Wait.Start = fromNanoseconds(f.ExpectedStart)
	j.Wait.Priority = f.Priority
	j.TimeLimit = f.TimeLimit
	j.Request.TimeLimit = f.AskedTimeLimit
	return j
}

func toNanoseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanoseconds(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}
