package job

import (
	"cmp"
	"time"
)

// These limits on one submission are set well above real use. The leader refuses what is over them.
const (
	// MaxScript bounds the bytes of a batch script.
	MaxScript = 4 << 20
	// MaxEnvironment bounds the bytes of the environment and the arguments together.
	MaxEnvironment = 2 << 20
	// MaxText bounds the bytes of any name, comment or path.
	MaxText       = 4096
	MaxArrayIndex = 4_000_000
	MaxArraySize  = 1_000_000
	MaxTasks      = 1 << 20
	// MaxUnread bounds the lines of [Request.Unread], and MaxUnreadBytes each of them.
	MaxUnread      = 20
	MaxUnreadBytes = 200
	// MaxSteps bounds the steps in one run of a job.
	MaxSteps = 100_000
)

// DefaultQOS is what is shown as the QOS of a job that names none.
const DefaultQOS = "normal"

// RootAccount is what Slurm's commands call the whole cluster, and the account of the jobs that are in none.
const RootAccount = "root"

// Unlimited is the TimeLimit of a request that asks for no limit, whereas zero asks for the default.
const Unlimited time.Duration = -1

// Request is everything that a submission asks for, except the Program to run. Most fields are the option of the
// same name, and are zero when it was not given.
type Request struct {
	Name string `json:"name,omitzero"`
	// Batch says that the job is from sbatch, and not from srun or salloc.
	Batch bool `json:"batch,omitzero"`
	// PBS says that the job is from qsub or has #PBS lines, and so expects PBS's variables too.
	PBS bool `json:"pbs,omitzero"`
	// SharedShape is behind a pointer, since it is a quarter of a job, and most jobs of a long queue have one of a few.
	// It may be nil, and is never changed in place. Use [Request.Shape] and [Request.EditShape].
	SharedShape *Shape `json:"shape,omitzero"`

	// Partitions lists those that the job may run in. Empty means the default one.
	Partitions  []string `json:"partitions,omitzero"`
	Reservation string   `json:"reservation,omitzero"`

	// TimeLimit is --time. Zero means the partition's default.
	TimeLimit time.Duration `json:"time_limit,omitzero"`
	// TimeMin lets the scheduler shorten the limit as far as this, if the job then starts sooner.
	TimeMin time.Duration `json:"time_min,omitzero"`
	// CPUTime limits the CPU time that the job may use.
	CPUTime time.Duration `json:"cpu_time,omitzero"`
	// Begin is the job's earliest start, and Deadline is its latest end.
	Begin    time.Time `json:"begin,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Warning is --signal.
	Warning *Warning `json:"warning,omitzero"`

	// Hold has the job submitted in a held state. Job.Hold says whether it is held now.
	Hold bool `json:"hold,omitzero"`
	// Nice moves the job back in the queue. Only an admin may give a negative one, which moves it forward.
	Nice       int        `json:"nice,omitzero"`
	Dependency Dependency `json:"dependency,omitzero"`
	Requeue    Requeue    `json:"requeue,omitzero"`

	// Account is only a label, unless the cluster declares accounts. Then the leader fills in the owner's default.
	Account string `json:"account,omitzero"`
	// These labels are recorded and shown, and have no other effect.
	QOS     string `json:"qos,omitzero"`
	WCKey   string `json:"wckey,omitzero"`
	Comment string `json:"comment,omitzero"`

	// MailTypes has Slurm's names for the occasions to send mail on, with ALL spelled out.
	MailTypes []string `json:"mail_types,omitzero"`
	// MailUser is addresses, or the URL of a webhook, which only the job's user may read.
	MailUser string `json:"mail_user,omitzero"`

	// WorkDir is the absolute path of the directory in which the job starts.
	WorkDir    string `json:"work_dir,omitzero"`
	SubmitDir  string `json:"submit_dir,omitzero"`
	SubmitHost string `json:"submit_host,omitzero"`
	// Files names the streams of the batch script. Each step has its own.
	Files Files `json:"files,omitzero"`

	// Only the job's user and admins may read the remaining fields.

	// Container is nil unless the job has an image.
	Container *Container `json:"container,omitzero" format:"2"`
	// Command is the script's path and its arguments.
	Command string `json:"command,omitzero"`
	// SubmitLine is the whole command that submitted the job.
	SubmitLine CommandLine `json:"submit_line,omitzero"`
	// Unread lists the script's lines that look like directives but were not read, each with its number and why.
	Unread []string `json:"unread,omitzero" format:"2,optional"`
}

// noShape is the shape of a request that asks for nothing in particular.
var noShape Shape

// Shape returns the resources that the request asks for. The caller must not change them.
func (r *Request) Shape() *Shape { return cmp.Or(r.SharedShape, &noShape) }

// EditShape gives the request a shape of its own, which the caller may change.
func (r *Request) EditShape() *Shape {
	r.SharedShape = new(*r.Shape())
	return r.SharedShape
}

// Requeue says when a batch job may run again. Empty is the default, under which the job runs again only once its
// node or an admin has confirmed that the earlier run is over.
type Requeue string

const (
	// RequeueLeased is --requeue. The job also runs again when its node goes silent. So that it never runs twice at
	// once, a node kills it when it has heard from no leader for the length of a lease.
	RequeueLeased Requeue = "leased"
	// RequeueNever is --no-requeue. The job runs again only if its script never began.
	RequeueNever Requeue = "never"
)

// Warning is a signal that the job gets some time Before its time limit, and when it is preempted.
type Warning struct {
	Signal int           `json:"signal"`
	Before time.Duration `json:"before"`
	// Batch sends the signal to the script alone, in place of the steps.
	Batch bool `json:"batch,omitzero"`
}

// Files names the standard streams as the user wrote them, with %j and the like not yet expanded. A relative name
// starts from the working directory.
type Files struct {
	Stdin string `json:"stdin,omitzero"`
	// Stdout of a batch script is slurm-%j.out or slurm-%A_%a.out when it is empty.
	Stdout string `json:"stdout,omitzero"`
	// Stderr goes with Stdout when it is empty.
	Stderr string `json:"stderr,omitzero"`
	// Append and Truncate are the two values of --open-mode. With neither, [Job.EmptiesOutput] decides.
	Append   bool `json:"append,omitzero"`
	Truncate bool `json:"truncate,omitzero" format:"2"`
}
