package api

import (
	"time"

	"skerry/job"
	"skerry/sched"
)

// The calls on jobs.
const (
	Submit  Call[Submission, Submitted]      = "submit"
	Jobs    Call[JobFilter, JobList]         = "jobs"
	History Call[HistoryFilter, HistoryPage] = "history"
	Await   Call[Awaited, JobList]           = "await"
	Cancel  Call[Cancellation, Changed]      = "cancel"
	Control Call[JobControl, Changed]        = "control"
	Update  Call[JobUpdate, Changed]         = "update"
	Release Call[Released, None]             = "release"
	Why     Call[job.Ref, Explained]         = "why"
	Shares  Call[None, []sched.Standing]     = "shares"
	// Logs follows the response with the bytes of a job's output file.
	Logs Stream[LogsOf] = "logs"
)

// None is the request or reply of a call that has none.
type None struct{}

// Submission is a new job. One that is not a batch job ends when its caller dies, unless Detached.
type Submission struct {
	Request  job.Request  `json:"request"`
	Array    *job.Array   `json:"array,omitzero"`
	Program  *job.Program `json:"program,omitzero"`  // Of a batch job.
	Detached bool         `json:"detached,omitzero"` // salloc --no-shell
	TestOnly bool         `json:"test_only,omitzero"`
}

// Submitted is an accepted job. With TestOnly, ID is the one that it would have got.
type Submitted struct {
	ID       job.ID             `json:"id"`
	Cluster  string             `json:"cluster"`
	Estimate *sched.Explanation `json:"estimate,omitzero"` // With TestOnly.
	// Started is the job of an srun or salloc, without steps, if it did not have to wait.
	Started *job.Job `json:"started,omitzero"`
}

// JobFilter picks jobs. An empty field picks all.
type JobFilter struct {
	Refs       []job.Ref   `json:"refs,omitzero"`
	UIDs       []uint32    `json:"uids,omitzero"`
	Users      []string    `json:"users,omitzero"` // A job passes with either its name here or its id in UIDs.
	States     []job.State `json:"states,omitzero"`
	Names      []string    `json:"names,omitzero"`
	Partitions []string    `json:"partitions,omitzero"`
	Accounts   []string    `json:"accounts,omitzero"`
	Nodes      []string    `json:"nodes,omitzero"`

	Steps bool `json:"steps,omitzero"` // Send each job's steps too.
	// Estimates works out a start time for as many waiting jobs as it can.
	Estimates bool `json:"estimates,omitzero"`
	// Brief sends only what the default listings need: no paths, files, groups, command or samples.
	Brief bool `json:"brief,omitzero"`
}

// JobList is jobs in the order of their ids. Those of other users lack their private parts.
type JobList struct {
	Now     time.Time  `json:"now"` // On the leader's clock, as every time in a job is.
	Cluster string     `json:"cluster"`
	Jobs    []*job.Job `json:"jobs"`
	// Unknown is those of the filter's Refs that name no job at all.
	Unknown []job.Ref `json:"unknown,omitzero"`
	// Folded is set only on the wire.
	Folded []foldedJob `json:"likes,omitzero"`
}

// HistoryFilter picks among ended and live jobs.
type HistoryFilter struct {
	JobFilter
	// A job passes if it was submitted before Until and had not ended before Since.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Duplicates also lists the earlier runs of requeued jobs.
	Duplicates bool   `json:"duplicates,omitzero"`
	Cursor     []byte `json:"cursor,omitzero"` // From the page before.
}

// HistoryPage is a part of the answer, in no promised order. ReadHistory joins the pages.
type HistoryPage struct {
	JobList
	Next []byte `json:"next,omitzero"` // Empty on the last page.
}

// Awaited names a job to wait for. The call returns the job, without steps, when it has
// got that far, or when Timeout is up. For an array that has Ended, it returns the
// element with the worst exit.
type Awaited struct {
	Job     job.ID        `json:"job"`
	Until   Stage         `json:"until"`
	Timeout time.Duration `json:"patience,omitzero"` // Zero is for ever.
}

// Stage is how far a job has got.
type Stage string

// The stages. A job that has passed one counts as having reached it.
const (
	Started  Stage = "started"
	Stopping Stage = "stopping" // COMPLETING.
	Ended    Stage = "ended"
)

// Cancellation ends or signals the jobs or steps that a filter picks, among those that the caller may.
type Cancellation struct {
	Filter JobFilter `json:"filter"`
	Signal int       `json:"signal,omitzero"` // Zero ends them.
	Batch  bool      `json:"batch,omitzero"`  // Signal the script alone.
	Full   bool      `json:"full,omitzero"`   // Signal the script, its children and the steps.
	// Abandoned is set when srun or salloc gives up for a reason that its user did not choose.
	// It completes the sentence "Job 7 was ended because".
	Abandoned string `json:"abandoned,omitzero"`
}

// Changed is the outcome of a call on several jobs.
type Changed struct {
	Count    int      `json:"count"`
	Failures []*Error `json:"failures,omitzero"` // Each message names its job.
}

// JobControl is one of scontrol's verbs.
type JobControl struct {
	Filter JobFilter `json:"filter"`
	Verb   Verb      `json:"verb"`
}

// Verb is what to do to a job.
type Verb string

// The verbs. An admin's Hold is one that the owner cannot lift; UserHold is one that they can.
const (
	Hold        Verb = "hold"
	UserHold    Verb = "uhold"
	Unhold      Verb = "release"
	Requeue     Verb = "requeue"
	RequeueHold Verb = "requeuehold"
	Suspend     Verb = "suspend"
	Resume      Verb = "resume"
)

// JobUpdate changes the fields that are set. On a running job, only labels, mail, Requeue and the time limit may change.
type JobUpdate struct {
	Filter JobFilter `json:"filter"`

	Name      *string   `json:"name,omitzero"`
	Comment   *string   `json:"comment,omitzero"`
	Account   *string   `json:"account,omitzero"`
	QOS       *string   `json:"qos,omitzero"`
	WCKey     *string   `json:"wckey,omitzero"`
	MailUser  *string   `json:"mail_user,omitzero"`
	MailTypes *[]string `json:"mail_types,omitzero"`

	TimeLimit *time.Duration `json:"time_limit,omitzero"` // job.Unlimited for none.
	AddTime   time.Duration  `json:"add_time,omitzero"`   // TimeLimit=+30 or -30.
	Requeue   *job.Requeue   `json:"requeue,omitzero"`
	Throttle  *int           `json:"throttle,omitzero"`

	TimeMin     *time.Duration  `json:"time_min,omitzero"`
	Begin       *time.Time      `json:"begin,omitzero"`
	Deadline    *time.Time      `json:"deadline,omitzero"`
	Dependency  *job.Dependency `json:"dependency,omitzero"`
	Nice        *int            `json:"nice,omitzero"`
	Priority    *int64          `json:"priority,omitzero"` // For admins. Zero holds the job.
	Partitions  *[]string       `json:"partitions,omitzero"`
	Reservation *string         `json:"reservation,omitzero"`
	Shape       *job.Shape      `json:"shape,omitzero"` // Whole: read the job's, and change that.
	Files       *job.Files      `json:"files,omitzero"`
	WorkDir     *string         `json:"work_dir,omitzero"`
}

// Released ends the job of an srun or salloc, with the exit of its command.
type Released struct {
	Job  job.ID   `json:"job"`
	Exit job.Exit `json:"exit,omitzero"`
}

// Explained is one job, live or from history, with its steps; for an array, all its records.
type Explained struct {
	JobList
	// Waiting explains the first of Jobs that waits.
	Waiting *sched.Explanation `json:"waiting,omitzero"`
	// Obstacles says, by node, what is wrong with those that still hold a part of Jobs.
	Obstacles map[string]string `json:"obstacles,omitzero"`
}

// LogsOf names a job's output.
type LogsOf struct {
	Job    job.Ref `json:"job"`
	Stderr bool    `json:"stderr,omitzero"`
	Follow bool    `json:"follow,omitzero"` // Until the job ends.
	Offset int64   `json:"offset,omitzero"`
}
