package api

// This file has the call behind `skerry wait`.

import (
	"time"

	"skerry/job"
)

// Progress says how far a job, an array or some of its elements have got, once all have ended or the timeout is up.
// They may be live or in history, and any user's.
const Progress Call[ProgressOf, JobProgress] = "progress"

// ProgressOf names what to wait for, and for how long.
type ProgressOf struct {
	Job job.Ref `json:"job"`
	// Timeout bounds the wait. Zero waits for ever.
	Timeout time.Duration `json:"timeout,omitzero"`
	// AtOnce does not wait at all.
	AtOnce bool `json:"at_once,omitzero"`
}

// MaxFailedRanges bounds [JobProgress.FailedIndexes].
const MaxFailedRanges = 20

// JobProgress counts elements. A job that is no array counts as one.
type JobProgress struct {
	Elements int `json:"elements"`
	Waiting  int `json:"waiting,omitzero"`
	Running  int `json:"running,omitzero"`
	// Failed counts those that ended in any state but COMPLETED. Of an array, FailedIndexes has the first of them.
	Failed        int         `json:"failed,omitzero"`
	FailedIndexes job.Indexes `json:"failed_indexes,omitzero"`
	// Job is set, without its steps, if the reference names one job or one element.
	Job *job.Job `json:"job,omitzero"`
}

// Ended counts the elements that have ended, in any way.
func (p *JobProgress) Ended() int { return p.Elements - p.Waiting - p.Running }

// Done reports whether all have ended.
func (p *JobProgress) Done() bool { return p.Ended() == p.Elements }
