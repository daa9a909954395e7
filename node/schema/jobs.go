package schema

// This file has the requests that change jobs, and their common reply.

import (
	"time"

	"skerry/job"
)

// Cancellation is scancel's request. It ends or signals the jobs or steps that a filter picks, among those that the
// caller may change.
type Cancellation struct {
	Filter JobFilter `json:"filter"`
	// Signal is the number of the signal to send. Zero ends the jobs instead.
	Signal int `json:"signal,omitzero"`
	// Batch sends the signal to the script alone.
	Batch bool `json:"batch,omitzero"`
	// Full sends the signal to the script, its children and the steps.
	Full bool `json:"full,omitzero"`
	// Message is set only in the log, for `scontrol notify`. It is shown to the jobs in place of a signal.
	Message string `json:"message,omitzero" format:"2"`
	// Abandoned is set when srun or salloc gives up for a reason that its user did not choose.
	// It completes the sentence "Job 7 was ended because".
	Abandoned string `json:"abandoned,omitzero"`
}

// JobControl applies one of scontrol's verbs to the jobs that a filter picks.
type JobControl struct {
	Filter JobFilter `json:"filter"`
	Verb   Verb      `json:"verb"`
}

// Verb is what a JobControl does to a job. Its text is scontrol's word for it.
type Verb string

// These are the verbs on jobs. The owner cannot release an admin's Hold, but can release an admin's UserHold.
const (
	Hold        Verb = "hold"
	UserHold    Verb = "uhold"
	Unhold      Verb = "release"
	Requeue     Verb = "requeue"
	RequeueHold Verb = "requeuehold"
	Suspend     Verb = "suspend"
	Resume      Verb = "resume"
)

// JobUpdate is the request of `scontrol update` for jobs. A field that is nil leaves the job's value as it is.
type JobUpdate struct {
	Filter JobFilter `json:"filter"`

	// These labels and mail settings may also change while the job runs.
	Name      *string   `json:"name,omitzero"`
	Comment   *string   `json:"comment,omitzero"`
	Account   *string   `json:"account,omitzero"`
	QOS       *string   `json:"qos,omitzero"`
	WCKey     *string   `json:"wckey,omitzero"`
	MailUser  *string   `json:"mail_user,omitzero"`
	MailTypes *[]string `json:"mail_types,omitzero"`
	// Webhook goes with a MailUser that is a URL. A job that would have no MailTypes then gets the default ones.
	Webhook bool `json:"webhook,omitzero" format:"2"`

	// These may change while it runs, too.

	// TimeLimit is the whole new limit, or job.Unlimited for none.
	TimeLimit *time.Duration `json:"time_limit,omitzero"`
	// AddTime moves the limit instead, as in TimeLimit=+30 or TimeLimit=-30.
	AddTime time.Duration `json:"add_time,omitzero"`
	Requeue *job.Requeue  `json:"requeue,omitzero"`
	// Throttle is how many elements of an array may run at once. Zero is any number.
	Throttle *int `json:"throttle,omitzero"`

	// The rest matter only while the job waits. On a running job, all but Nice and Priority are refused.
	TimeMin    *time.Duration  `json:"time_min,omitzero"`
	Begin      *time.Time      `json:"begin,omitzero"`
	Deadline   *time.Time      `json:"deadline,omitzero"`
	Dependency *job.Dependency `json:"dependency,omitzero"`
	Nice       *int            `json:"nice,omitzero"`
	// Priority of zero holds the job. Only an admin may give any other value.
	Priority    *int64    `json:"priority,omitzero"`
	Partitions  *[]string `json:"partitions,omitzero"`
	Reservation *string   `json:"reservation,omitzero"`
	// Shape replaces the job's whole shape, so a command reads that first and sends an edited copy.
	Shape   *job.Shape `json:"shape,omitzero"`
	Files   *job.Files `json:"files,omitzero"`
	WorkDir *string    `json:"work_dir,omitzero"`
}

// Released ends the job of an srun or salloc, with the exit of its command.
type Released struct {
	Job  job.ID   `json:"job"`
	Exit job.Exit `json:"exit,omitzero"`
}

// Changed is the reply to a call that acts on several jobs, each of which may be refused by itself.
type Changed struct {
	// Count is the number of jobs for which the call succeeded.
	Count int `json:"count"`
	// Failures lists refusals, up to a bound. Each message names its job.
	Failures []*Error `json:"failures,omitzero"`
}
