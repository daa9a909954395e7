package job

import (
	"strings"
	"time"
)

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
}

// Shape is the resources that a job or a step asks for. Zero always means "not given".
type Shape struct {
	MinNodes     int  `json:"min_nodes,omitzero"`
	MaxNodes     int  `json:"max_nodes,omitzero"` // "-N 2" sets both.
	Tasks        int  `json:"tasks,omitzero"`
	TasksPerNode int  `json:"tasks_per_node,omitzero"`
	TasksPerCore int  `json:"tasks_per_core,omitzero"`
	TasksPerSock int  `json:"tasks_per_socket,omitzero"`
	TasksPerGPU  int  `json:"tasks_per_gpu,omitzero"`
	CPUsPerTask  int  `json:"cpus_per_task,omitzero"`
	CPUsPerGPU   int  `json:"cpus_per_gpu,omitzero"`
	MinCPUs      int  `json:"min_cpus,omitzero"` // On each node.
	Overcommit   bool `json:"overcommit,omitzero"`
	// ThreadsPerCore of 1, also --hint=nomultithread, books whole cores and counts each as one CPU.
	ThreadsPerCore int `json:"threads_per_core,omitzero"`

	MemPerNode Bytes `json:"mem_per_node,omitzero"`
	MemPerCPU  Bytes `json:"mem_per_cpu,omitzero"`
	MemPerGPU  Bytes `json:"mem_per_gpu,omitzero"`
	AllMemory  bool  `json:"all_memory,omitzero"` // --mem=0

	GPUs        int    `json:"gpus,omitzero"`          // In all.
	GPUsPerNode int    `json:"gpus_per_node,omitzero"` // Also --gres=gpu:N.
	GPUsPerTask int    `json:"gpus_per_task,omitzero"`
	GPUType     string `json:"gpu_type,omitzero"`

	Constraint string    `json:"constraint,omitzero"` // Features joined by &, | and parentheses.
	Nodes      []string  `json:"nodes,omitzero"`      // All of these must be among its nodes.
	Exclude    []string  `json:"exclude,omitzero"`
	Exclusive  Exclusive `json:"exclusive,omitzero"` // Jobs only.

	SpanIslands bool          `json:"span_islands,omitzero"`
	Switches    int           `json:"switches,omitzero"`    // At most this many leaf switches,
	SwitchWait  time.Duration `json:"switch_wait,omitzero"` // until it has waited this long (zero: for ever).
	Spread      bool          `json:"spread,omitzero"`      // --spread-job
	Layout      Layout        `json:"layout,omitzero"`      // -m
}

// Layout is how ranks are dealt to nodes.
type Layout struct {
	Kind  LayoutKind `json:"kind,omitzero"`
	Plane int        `json:"plane,omitzero"`
	Hosts []string   `json:"hosts,omitzero"` // For Arbitrary: the node of each rank.
}

// LayoutKind is the first part of Slurm's --distribution. Empty means Block.
type LayoutKind string

// The kinds of layout.
const (
	Block     LayoutKind = "block"
	Cyclic    LayoutKind = "cyclic"
	Plane     LayoutKind = "plane"
	Arbitrary LayoutKind = "arbitrary"
)

// Exclusive is what a job keeps other jobs off.
type Exclusive string

// The forms of --exclusive.
const (
	ExclusiveNode Exclusive = "node"
	ExclusiveNUMA Exclusive = "numa"
	ExclusiveUser Exclusive = "user" // Its nodes run only its owner's jobs.
)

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
}

// Program is what a step runs. It is private, and is dropped once it cannot run again.
type Program struct {
	Script   string     `json:"script,omitzero"`    // Of a batch job, which gets Argv as its arguments.
	Argv     []string   `json:"argv,omitzero"`      // Otherwise the command, found on the task's own PATH.
	RankArgv [][]string `json:"rank_argv,omitzero"` // With --multi-prog, each rank's command instead.
	Env      Environ    `json:"env,omitzero"`       // After --export, and before the SLURM_* variables.
	// LoginEnv adds the user's HOME, USER, LOGNAME, SHELL and a standard PATH where Env lacks them.
	LoginEnv bool     `json:"login_env,omitzero"`
	Umask    uint32   `json:"umask,omitzero"`
	Rlimits  []Rlimit `json:"rlimits,omitzero"`
}

// Rlimit is a soft ulimit of the submitter.
type Rlimit struct {
	Resource int    `json:"resource,omitzero"`
	Soft     uint64 `json:"soft,omitzero"`
}

// Environ is NAME=VALUE entries joined by NUL. As one string, jobs can share it.
type Environ string

// JoinEnviron packs entries.
func JoinEnviron(entries []string) Environ { return Environ(strings.Join(entries, "\x00")) }

// Entries unpacks it.
func (e Environ) Entries() []string {
	if e == "" {
		return nil
	}
	return strings.Split(string(e), "\x00")
}
