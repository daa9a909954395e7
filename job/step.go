package job

import (
	"strconv"
	"time"
)

// StepID numbers the steps of one run from 0.
type StepID int

// These are the steps that srun does not make.
const (
	// BatchStep runs a batch job's script, on the job's first node.
	BatchStep StepID = -1
	// ExternStep holds the ssh logins that were adopted into the job.
	ExternStep StepID = -2
)

// String is the part of a step's name after the dot, as in "7.0" or "7.batch".
func (id StepID) String() string {
	switch id {
	case BatchStep:
		return "batch"
	case ExternStep:
		return "extern"
	}
	return strconv.Itoa(int(id))
}

// StepRequest is what srun asks of a running job. The leader lays it out within the job's allocation, as a Step.
type StepRequest struct {
	Name string `json:"name,omitzero"`
	// Shape holds only what srun itself was given, by options or by its own input variables. The job's request fills
	// the gaps, so that an inherited -c affects the layout but never shrinks the step.
	Shape Shape `json:"shape,omitzero"`
	// NoGPUs is --gres=none.
	NoGPUs bool `json:"no_gpus,omitzero"`
	// Relative is --relative: the position, among the job's nodes, of the first one that the step may use.
	Relative *int `json:"relative,omitzero"`
	// Exact gives the step only the CPUs that its tasks need, and --whole sets it to false. Overlap lets the step use
	// the CPUs of other steps. Each is nil where the cluster's [steps] settings decide.
	Exact   *bool `json:"exact,omitzero"`
	Overlap *bool `json:"overlap,omitzero"`

	Options StepOptions `json:"options,omitzero"`
	// Invocation is srun and its options: the words before the program.
	Invocation CommandLine `json:"invocation,omitzero"`
	// Launcher is set when srun starts the helpers of an mpirun.
	Launcher *Launcher `json:"launcher,omitzero"`
}

// StepOptions is how a step's tasks run. It passes unchanged from srun to the nodes.
type StepOptions struct {
	WorkDir   string        `json:"work_dir,omitzero"`
	TimeLimit time.Duration `json:"time_limit,omitzero"`
	// Files names the tasks' streams. One with an empty name is connected to srun's own.
	Files Files `json:"files,omitzero"`
	// Label puts the task's rank before each line of its output.
	Label      bool `json:"label,omitzero"`
	Unbuffered bool `json:"unbuffered,omitzero"`
	// Terminal is set by --pty, and gives rank 0 a terminal of that size.
	Terminal *Terminal `json:"terminal,omitzero"`
	// KillOnBadExit ends the step when a task fails.
	KillOnBadExit bool `json:"kill_on_bad_exit,omitzero"`
	// WaitAfterExit, unless it is zero, ends the step that long after any task exits.
	WaitAfterExit time.Duration `json:"wait_after_exit,omitzero"`
	// NoMPI is --mpi=none.
	NoMPI bool `json:"no_mpi,omitzero"`
	// CPUBind is the text of --cpu-bind, which ParseCPUBind reads.
	CPUBind string `json:"cpu_bind,omitzero"`
	// PreserveEnv leaves the job's counts of nodes and tasks in the variables that the step's would replace.
	PreserveEnv bool `json:"preserve_env,omitzero" format:"2"`
	// InputRank, OutputRank and ErrorRank connect one of srun's own streams to a single task, as in --input=0.
	InputRank  *int `json:"input_rank,omitzero"`
	OutputRank *int `json:"output_rank,omitzero"`
	ErrorRank  *int `json:"error_rank,omitzero"`
	// Container has srun's own --container options, if any. [Job.ContainerOf] says what the step runs in.
	Container *Container `json:"container,omitzero" format:"2"`
}

// Terminal is the size of a terminal.
type Terminal struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Launcher is the mpirun behind a step. An mpirun calls srun only to start its helpers, which mean nothing to the
// user. So the step is recorded under the name of the user's program, and with mpirun's exit.
type Launcher struct {
	// Program is the name of the user's program.
	Program string `json:"program,omitzero"`
	// Ranks is how many ranks mpirun starts. It is zero when mpirun takes the count from the job.
	Ranks int `json:"ranks,omitzero"`
	// Local is set when mpirun starts the ranks on its own node itself, outside the step, as Open MPI does.
	Local bool `json:"local,omitzero"`
	// Process is mpirun's. srun gives the PID, and its daemon fills in the rest.
	Process Process `json:"process"`
	// Exit is mpirun's own, and Gone says that it has ended. Gone without an Exit means that the kernel could not tell.
	Exit *Exit `json:"exit,omitzero"`
	Gone bool  `json:"gone,omitzero"`
}

// Step is one launch of tasks inside a job's allocation.
type Step struct {
	ID   StepID `json:"id,omitzero"`
	Name string `json:"name,omitzero"`
	// Command is the program and its arguments, cut to MaxText bytes in all. Other users are not shown it.
	Command []string    `json:"command,omitzero"`
	Options StepOptions `json:"options,omitzero"`
	// Owner is the srun whose death ends the step.
	Owner *Process `json:"owner,omitzero"`
	// Invocation is srun's words before Command, and is just as private. A step with a Launcher has none.
	Invocation CommandLine `json:"invocation,omitzero"`

	// Allocs has the step's part of each node that it runs on.
	Allocs []StepAlloc `json:"shares"`
	// CPUsPerTask is zero when neither the step nor the job gave a count.
	CPUsPerTask int    `json:"cpus_per_task,omitzero"`
	GPUsPerTask int    `json:"gpus_per_task,omitzero"`
	Layout      Layout `json:"layout,omitzero"`
	// Overlap is set on a step that neither waits for CPUs nor makes others wait.
	Overlap  bool      `json:"overlap,omitzero"`
	Launcher *Launcher `json:"launcher,omitzero"`
	// SharedGPUs is set on a step that asked for no GPUs. It sees the job's, but keeps no other step off them.
	SharedGPUs bool `json:"shared_gpus,omitzero"`

	State   State     `json:"state"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stop is set when the nodes are to end the step, and says why. Their results say what then happened.
	Stop *Cause `json:"stop,omitzero"`
	// Exit and Cause sum up the results of all its nodes, once the step has ended.
	Exit  Exit   `json:"exit,omitzero"`
	Cause *Cause `json:"cause,omitzero"`
}

// StepAlloc is a step's part of one node.
type StepAlloc struct {
	Node string `json:"node"`
	// Ranks lists the tasks on this node, lowest first. A rank's position here is its local id.
	Ranks []int `json:"ranks,omitzero"`
	// CPUs and GPUs are among those of the job's NodeAlloc, and are numbered in the same way.
	CPUs []int `json:"cpus,omitzero"`
	GPUs []int `json:"gpus,omitzero"`
	// Memory is the step's own limit. It is zero when only the job's limit applies.
	Memory Bytes `json:"memory,omitzero"`
	// Result is set once the tasks on this node have ended.
	Result *StepResult `json:"result,omitzero"`
}

// StepResult is how a step ended on one node.
type StepResult struct {
	Exit Exit `json:"exit,omitzero"`
	// Cause is nil when the tasks simply exited.
	Cause *Cause `json:"cause,omitzero"`
	Usage Usage  `json:"usage,omitzero"`
	// Elapsed is measured by the node's monotonic clock, and leaves out suspensions.
	Elapsed time.Duration `json:"elapsed,omitzero"`
	// Busiest names the program that used the most CPU time, other than launchers and shells.
	Busiest string `json:"busiest,omitzero"`
	// Leftovers is set if processes outlived the tasks for too long, and were killed.
	Leftovers bool `json:"leftovers,omitzero" format:"2,optional"`
}

// On finds the step's alloc on a node, or returns nil.
func (s *Step) On(node string) *StepAlloc {
	for i := range s.Allocs {
		if s.Allocs[i].Node == node {
			return &s.Allocs[i]
		}
	}
	return nil
}

// Nodes lists the nodes that the step's tasks run on.
func (s *Step) Nodes() []string {
	names := make([]string, len(s.Allocs))
	for i := range s.Allocs {
		names[i] = s.Allocs[i].Node
	}
	return names
}

// Tasks counts the tasks that skerry starts. Under a Launcher those are mpirun's helpers; see [Job.StepExtent].
func (s *Step) Tasks() int {
	count := 0
	for i := range s.Allocs {
		count += len(s.Allocs[i].Ranks)
	}
	return count
}
