package api

// This file has the calls on jobs, with those of their requests and replies that are never stored.

import (
	"time"

	"skerry/job"
	"skerry/sched"
)

const (
	// Submit adds a job or an array to the queue.
	Submit Call[Submission, Submitted] = "submit"
	// Jobs lists the jobs that wait, run or have ended recently, as squeue does.
	Jobs Call[JobFilter, JobList] = "jobs"
	// History returns one page of live and ended jobs, as sacct lists them. [ReadHistory] joins the pages.
	History Call[HistoryFilter, HistoryPage] = "history"
	// Await returns a job, without its steps, when it has reached a stage or the timeout is up. For an array that
	// has Ended, it returns the element with the worst exit.
	Await Call[Awaited, JobList] = "await"
	// Cancel ends or signals jobs and steps.
	Cancel Call[Cancellation, Changed] = "cancel"
	// Notify shows a message in the output of a running job.
	Notify Call[Message, Changed] = "notify"
	// Control holds, releases, requeues, suspends or resumes jobs.
	Control Call[JobControl, Changed] = "control"
	// Update edits the requests of jobs.
	Update Call[JobUpdate, Changed] = "update"
	// Release ends the job of an srun or salloc whose command has exited.
	Release Call[Released, None] = "release"
	// Why returns a job with what keeps it from starting or from ending.
	Why Call[job.Ref, Explained] = "why"
	// Shares returns the fair-share standings.
	Shares Call[None, []sched.Standing] = "shares"
	// Budgets returns how the accounts' budgets stand.
	Budgets Call[None, []sched.BudgetUse] = "budgets"
	// Logs streams the bytes of a job's output file.
	Logs Stream[LogsOf] = "logs"
)

// Submission is a new job. One that is not a batch job ends when its caller dies, unless it is Detached.
type Submission struct {
	Request job.Request `json:"request"`
	Array   *job.Array  `json:"array,omitzero"`
	// Program is set only for a batch job.
	Program *job.Program `json:"program,omitzero"`
	// Detached is salloc's --no-shell.
	Detached bool `json:"detached,omitzero"`
	// TestOnly checks the job and estimates its start, but does not queue it.
	TestOnly bool `json:"test_only,omitzero"`
}

// Submitted is the reply for an accepted job.
type Submitted struct {
	// ID is the job's id. With TestOnly, it is the one that the job would have got.
	ID      job.ID `json:"id"`
	Cluster string `json:"cluster"`
	// Notice, unless it is empty, is something about the job that its owner should be told now.
	Notice string `json:"notice,omitzero"`
	// Estimate is set only with TestOnly.
	Estimate *sched.Explanation `json:"estimate,omitzero"`
	// Started is the job of an srun or salloc, without steps, if it did not have to wait. That saves an Await.
	Started *job.Job `json:"started,omitzero"`
}

// Message is a line for a job, or for those elements of an array that run.
type Message struct {
	Job  job.Ref `json:"job"`
	Text string  `json:"text"`
}

// JobList is jobs sorted by id. Other users' jobs lack their private parts, as [job.Job.Public] describes.
type JobList struct {
	// Now is on the leader's clock, as every time in a job is.
	Now     time.Time  `json:"now"`
	Cluster string     `json:"cluster"`
	Jobs    []*job.Job `json:"jobs"`
	// Unknown lists those of the filter's Refs that name no job at all.
	Unknown []job.Ref `json:"unknown,omitzero"`
	// Folded is a shorter form of some jobs, and is set only on the wire. See [Folder].
	Folded          []foldedJob       `json:"folded,omitzero"`
	FoldedInFormat1 []foldedInFormat1 `json:"likes,omitzero"`
}

// HistoryFilter picks among ended and live jobs.
type HistoryFilter struct {
	JobFilter
	// Since and Until pick the jobs that were submitted before Until and had not ended before Since.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Duplicates also lists the earlier runs of requeued jobs.
	Duplicates bool `json:"duplicates,omitzero"`
	// Cursor is the Next of the page before, and is empty for the first page.
	Cursor []byte `json:"cursor,omitzero"`
}

// HistoryPage is a part of the jobs that a HistoryFilter picks, in no promised order.
type HistoryPage struct {
	JobList
	// Next is the Cursor with which to ask for what follows. It is empty at the end of history. Within a reply that
	// comes in pages, only some have one.
	Next []byte `json:"next,omitzero"`
}

// Awaited names a job and the stage to wait for.
type Awaited struct {
	Job   job.ID `json:"job"`
	Until Stage  `json:"until"`
	// Timeout bounds the wait. Zero waits for ever.
	Timeout time.Duration `json:"patience,omitzero"`
}

// Stage is how far a job has got. A job that has passed a stage counts as having reached it.
type Stage string

// These are the stages, in their sequence. Stopping is the state COMPLETING.
const (
	Started  Stage = "started"
	Stopping Stage = "stopping"
	Ended    Stage = "ended"
)

// Explained is one job with its steps, whether it is live or in history. For an array, Jobs has all of its elements.
type Explained struct {
	JobList
	// Waiting explains the first of Jobs that waits.
	Waiting *sched.Explanation `json:"waiting,omitzero"`
	// Obstacles says, by node, what is wrong with the nodes that have yet to release an alloc of Jobs.
	Obstacles map[string]string `json:"obstacles,omitzero"`
	// Undelivered says why mail or posts about Jobs keep failing.
	Undelivered []Undelivered `json:"undelivered,omitzero"`
}

// LogsOf names a job's output file, and the part of it to send.
type LogsOf struct {
	Job job.Ref `json:"job"`
	// Stderr picks the file of standard error, in place of standard output.
	Stderr bool `json:"stderr,omitzero"`
	// Follow goes on sending what is appended, until the job ends.
	Follow bool `json:"follow,omitzero"`
	// Offset is the number of bytes to skip.
	Offset int64 `json:"offset,omitzero"`
}
