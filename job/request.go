package job

import "time"

// Limits on one submission, set well above real use.
const (
	MaxScript      = 4 << 20
	MaxEnvironment = 2 << 20 // Arguments count towards it.
	MaxText        = 4096    // Any name, comment or path.
	MaxArrayIndex  = 4_000_000
	MaxArraySize   = 1_000_000
	MaxTasks       = 1 << 20
	MaxSteps       = 100_000 // In one run of a job.
)

// DefaultQOS is the label of a job that names none.
const DefaultQOS = "normal"

// Unlimited is the TimeLimit of a request that asks for none, as opposed to the default.
const Unlimited time.Duration = -1

// Request is everything that a submission asks for, except the Program to run.
type Request struct {
	Name  string `json:"name,omitzero"`
	Batch bool   `json:"batch,omitzero"` // From sbatch, not srun or salloc.
	PBS   bool   `json:"pbs,omitzero"`   // The script has #PBS lines, and so expects PBS's variables too.
	Shape Shape  `json:"shape,omitzero"`

	Partitions  []string `json:"partitions,omitzero"` // Any one will do. Empty means the default.
	Reservation string   `json:"reservation,omitzero"`

	TimeLimit time.Duration `json:"time_limit,omitzero"` // Zero means the partition's default.
	TimeMin   time.Duration `json:"time_min,omitzero"`   // The limit may be cut to this to start sooner.
	CPUTime   time.Duration `json:"cpu_time,omitzero"`
	Begin     time.Time     `json:"begin,omitzero"`
	Deadline  time.Time     `json:"deadline,omitzero"`
	Warning   *Warning      `json:"warning,omitzero"`

	Hold       bool       `json:"hold,omitzero"`
	Nice       int        `json:"nice,omitzero"`
	Dependency Dependency `json:"dependency,omitzero"`
	Requeue    Requeue    `json:"requeue,omitzero"`

	// Labels that are recorded and have no effect.
	Account string `json:"account,omitzero"`
	QOS     string `json:"qos,omitzero"`
	WCKey   string `json:"wckey,omitzero"`
	Comment string `json:"comment,omitzero"`

	MailTypes []string `json:"mail_types,omitzero"` // Slurm's names for the events, with ALL spelled out.
	MailUser  string   `json:"mail_user,omitzero"`

	WorkDir    string `json:"work_dir,omitzero"` // Absolute.
	SubmitDir  string `json:"submit_dir,omitzero"`
	SubmitHost string `json:"submit_host,omitzero"`
	Files      Files  `json:"files,omitzero"` // Of the batch script.

	// Only the owner and admins may read these.
	Command    string      `json:"command,omitzero"` // The script's path and arguments.
	SubmitLine CommandLine `json:"submit_line,omitzero"`
	// Unread lists the script's lines that look like directives and were not read, each with its number and the reason.
	Unread []string `json:"unread,omitzero" format:"2,optional"`
}

// Requeue is when a job may run again. The default reruns it only on its node's or an admin's word.
type Requeue string

// The choices of --requeue and --no-requeue.
const (
	RequeueLeased Requeue = "leased"
	RequeueNever  Requeue = "never"
)

// Warning is a signal sent ahead of the time limit, and on preemption.
type Warning struct {
	Signal int           `json:"signal"`
	Before time.Duration `json:"before"`
	Batch  bool          `json:"batch,omitzero"` // To the script alone, instead of the steps.
}

// Files names standard streams as the user wrote them, with %j and the like
// unexpanded. Relative names start from the working directory.
type Files struct {
	Stdin  string `json:"stdin,omitzero"`
	Stdout string `json:"stdout,omitzero"` // For a batch script, empty means slurm-%j.out or slurm-%A_%a.out.
	Stderr string `json:"stderr,omitzero"` // Empty means with Stdout.
	Append bool   `json:"append,omitzero"`
	// Truncate is an explicit --open-mode=truncate. Without it, a file that may hold the job's own output is appended to.
	Truncate bool `json:"truncate,omitzero" format:"2"`
}
