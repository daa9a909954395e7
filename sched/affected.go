package sched

import (
	"cmp"
	"crypto/sha256"
	"time"

	"skerry/internal/wire"
	"skerry/job"
)

// maxAffectedEffort keeps a long queue of unlike jobs from holding up a reload.
const maxAffectedEffort = 50 * maxEffort

// AffectedJob is one that could run under only one of two settings.
type AffectedJob struct {
	Job *job.Job
	// Refusal says why it never could under the second. It is nil if it is the first under which it could not.
	Refusal error
}

// Affected lists the jobs that could ever start in one of two clusters, and never in the other. A running job is judged
// as if it were requeued, and left out unless that would strand it. Jobs are counted as unjudged once the effort is
// used up, unless they are like one that was judged.
func Affected(now time.Time, before, after *Cluster, jobs []*job.Job) (affected []AffectedJob, unjudged int) {
	type verdict struct{ before, after error }
	timelineBefore := &timeline{Cluster: before, now: now}
	timelineAfter := &timeline{Cluster: after, now: now}
	verdicts := map[[sha256.Size]byte]verdict{}
	for _, j := range jobs {
		if j.State != job.Pending && j.State != job.Running && j.State != job.Suspended {
			continue
		}
		key := admissionKey(j)
		v, known := verdicts[key]
		if !known && timelineBefore.effort+timelineAfter.effort > maxAffectedEffort {
			unjudged += j.Elements()
			continue
		}
		if !known {
			v = verdict{before: timelineBefore.whyNever(j), after: timelineAfter.whyNever(j)}
			verdicts[key] = v
		}
		isStranded := v.before == nil && v.after != nil
		isFreed := v.before != nil && v.after == nil && j.State == job.Pending
		if isStranded || isFreed {
			affected = append(affected, AffectedJob{Job: j, Refusal: v.after})
		}
	}
	return affected, unjudged
}

// whyNever says why a job that has been accepted can run in none of its partitions, or returns nil.
func (t *timeline) whyNever(j *job.Job) (first error) {
	for _, name := range partitionNames(j) {
		p := t.partition(name)
		if p == nil {
			first = cmp.Or(first, t.noSuchPartition(name).err)
			continue
		}
		t.effort += 16 + len(t.byName) // Making the demand may look at every node.
		err := t.admit(j, p)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// admissionKey is equal for the like jobs of a sweep. It leaves out only what cannot bear on whether a job is admitted.
func admissionKey(j *job.Job) [sha256.Size]byte {
	like := job.Job{User: j.User, Request: j.Request, Partition: j.Partition, TimeLimit: j.TimeLimit, Avoid: j.Avoid}
	request := &like.Request
	request.Name = ""
	request.Comment = ""
	request.Command = ""
	request.SubmitLine = ""
	request.WorkDir = ""
	request.SubmitDir = ""
	request.Files = job.Files{}
	request.Dependency = job.Dependency{}
	return sha256.Sum256(wire.Marshal(&like))
}
