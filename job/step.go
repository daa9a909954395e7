package job

import (
	"strconv"
	"time"
)

// StepID numbers the steps of one run from 0.
type StepID int

// The steps that srun does not make.
const (
	BatchStep  StepID = -1
	ExternStep StepID = -2 // Holds adopted ssh logins.
)

func (id StepID) String() string {
	switch id {
	case BatchStep:
		return "batch"
	case ExternStep:
		return "extern"
	}
	return strconv.Itoa(int(id))
}

// StepRequest is what srun asks of a running job.
type StepRequest struct {
	Name string `json:"name,omitzero"`
	// Shape holds only what srun was given itself, by flags or its own input
	// variables. The job's request fills the gaps, so that an inherited -c
	// shapes the layout and never shrinks the step.
	Shape    Shape `json:"shape,omitzero"`
	NoGPUs   bool  `json:"no_gpus,omitzero"` // --gres=none
	Relative *int  `json:"relative,omitzero"`
	// Exact and Overlap are nil where the cluster's [steps] settings decide. --whole sets Exact to false.
	Exact   *bool `json:"exact,omitzero"`
	Overlap *bool `json:"overlap,omitzero"`

	Options StepOptions `json:"options,omitzero"`
	// Invocation is srun and its options: the words before the program.
	Invocation CommandLine `json:"invocation,omitzero"`
	// Launcher is set when srun starts the helper of an mpirun.
	Launcher *Launcher `json:"launcher,omitzero"`
}

// StepOptions is how a step's tasks run.
type StepOptions struct {
	WorkDir    string        `json:"work_dir,omitzero"`
	TimeLimit  time.Duration `json:"time_limit,omitzero"`
	Files      Files         `json:"files,omitzero"` // Empty names mean srun's own streams.
	Label      bool          `json:"label,omitzero"`
	Unbuffered bool          `json:"unbuffered,omitzero"`
	Terminal   *Terminal     `json:"terminal,omitzero"` // --pty, for rank 0.
	// KillOnBadExit ends the step when a task fails. WaitAfterExit ends it that long after any task exits.
	KillOnBadExit bool          `json:"kill_on_bad_exit,omitzero"`
	WaitAfterExit time.Duration `json:"wait_after_exit,omitzero"`
	NoMPI         bool          `json:"no_mpi,omitzero"`   // --mpi=none
	CPUBind       string        `json:"cpu_bind,omitzero"` // In Slurm's syntax; ParseCPUBind reads it.
	// InputRank, OutputRank and ErrorRank keep one of srun's own streams to a single task, as in --input=0.
	InputRank  *int `json:"input_rank,omitzero"`
	OutputRank *int `json:"output_rank,omitzero"`
	ErrorRank  *int `json:"error_rank,omitzero"`
}

// Terminal is the size of a terminal.
type Terminal struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Launcher is the mpirun behind a step. The step is recorded as the user's program, with mpirun's status.
type Launcher struct {
	Program string `json:"program,omitzero"`
	Ranks   int    `json:"ranks,omitzero"` // Zero when mpirun takes the count from the job.
	// Local is set when mpirun runs its own node's ranks itself, outside the step, as Open MPI does.
	Local   bool    `json:"local,omitzero"`
	Process Process `json:"process"` // The caller gives the PID, and its daemon the rest.
	// Exit is mpirun's own. Gone without an Exit means that the kernel could not tell.
	Exit *Exit `json:"exit,omitzero"`
	Gone bool  `json:"gone,omitzero"`
}

// Step is one launch of tasks inside a job's allocation.
type Step struct {
	ID      StepID      `json:"id,omitzero"`
	Name    string      `json:"name,omitzero"`
	Command []string    `json:"command,omitzero"` // Private, and cut to MaxText in all.
	Options StepOptions `json:"options,omitzero"`
	Owner   *Process    `json:"owner,omitzero"` // The srun whose death ends it.
	// Invocation is the words before Command, and as private. A step with a Launcher has none.
	Invocation CommandLine `json:"invocation,omitzero"`

	Allocs      []StepAlloc `json:"shares"`
	CPUsPerTask int         `json:"cpus_per_task,omitzero"` // Zero when neither step nor job gave one.
	GPUsPerTask int         `json:"gpus_per_task,omitzero"`
	Layout      Layout      `json:"layout,omitzero"`
	// Overlap is set on a step that neither waits for CPUs nor makes others wait.
	Overlap  bool      `json:"overlap,omitzero"`
	Launcher *Launcher `json:"launcher,omitzero"`
	// SharedGPUs is set on a step that sees its job's GPUs without having asked for any, and so keeps no other off them.
	SharedGPUs bool `json:"shared_gpus,omitzero"`

	State   State     `json:"state"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stop is set when the nodes are to end the step. Their results say what happened.
	Stop  *Cause `json:"stop,omitzero"`
	Exit  Exit   `json:"exit,omitzero"`
	Cause *Cause `json:"cause,omitzero"`
}

// StepAlloc is a step's part of one node.
type StepAlloc struct {
	Node   string      `json:"node"`
	Ranks  []int       `json:"ranks,omitzero"` // Rising; a rank's position is its local id.
	CPUs   []int       `json:"cpus,omitzero"`  // As in Share.
	GPUs   []int       `json:"gpus,omitzero"`
	Memory Bytes       `json:"memory,omitzero"` // Zero when only the job's limit holds it.
	Result *StepResult `json:"result,omitzero"` // Set once its tasks there have ended.
}

// StepResult is how a step ended on one node.
type StepResult struct {
	Exit    Exit          `json:"exit,omitzero"`
	Cause   *Cause        `json:"cause,omitzero"` // Nil when the tasks simply exited.
	Usage   Usage         `json:"usage,omitzero"`
	Elapsed time.Duration `json:"elapsed,omitzero"` // By the node's monotonic clock, less suspensions.
	Busiest string        `json:"busiest,omitzero"` // The program with the most CPU time, launchers and shells aside.
	// Leftovers is set if processes outlived the tasks for too long, and were killed.
	Leftovers bool `json:"leftovers,omitzero" format:"2,optional"`
}

// On finds a node's share, or returns nil.
func (s *Step) On(node string) *StepAlloc {
	for i := range s.Allocs {
		if s.Allocs[i].Node == node {
			return &s.Allocs[i]
		}
	}
	return nil
}

// Nodes lists the nodes that its tasks run on.
func (s *Step) Nodes() []string {
	names := make([]string, len(s.Allocs))
	for i := range s.Allocs {
		names[i] = s.Allocs[i].Node
	}
	return names
}

// Tasks counts the tasks that skerry starts.
func (s *Step) Tasks() (n int) {
	for i := range s.Allocs {
		n += len(s.Allocs[i].Ranks)
	}
	return n
}
