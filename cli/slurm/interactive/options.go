package interactive

import (
	"context"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// CommonOptions is how srun or salloc behaves while it waits, and how much it says.
type CommonOptions struct {
	// Immediate is how long to wait for an allocation, or for other steps to make room, before failing.
	// Zero waits for ever.
	Immediate time.Duration
	Quiet     bool // Quiet leaves out all messages but errors.
	Verbose   bool
}

// SrunOptions is what one srun is to do. Exactly one of Job and NewJob is set.
type SrunOptions struct {
	CommonOptions
	// Job is the running job to add a step to: that of --jobid, or the enclosing job.
	// It has Indexes when the user wrote an array's element as 7_3.
	Job *job.Ref
	// NewJob is the job to submit, wait for, and release afterwards. It is never TestOnly.
	NewJob *api.Submission

	// Step is complete except for Launcher, Options.Terminal and the ranks of the streams, which Srun fills in.
	// Options.Files holds only the patterns of real files, with "none" turned into /dev/null.
	// With NewJob, Step.Shape is empty, and the step takes the shape of its job.
	Step job.StepRequest
	// Program has Argv, the environment after --export, the umask and the ulimits.
	// With MultiProg, Argv starts with the file's name, and RankArgv is left empty.
	Program job.Program
	// MultiProg is set for --multi-prog. It gives each rank's command once the number of tasks is known.
	// Its error names a rank that has none.
	MultiProg func(tasks int) ([][]string, error)
	// Broadcast is set for --bcast. It copies the program to the job's nodes, and returns its path there.
	Broadcast func(context.Context, *job.Job) (string, error)
	// Tasks is the count that srun itself was given or could work out. Zero leaves it to the job.
	Tasks int

	// Each of these keeps one of srun's own streams to a single task, as in --input=0. Nil means every task.
	InputRank  *int
	OutputRank *int
	ErrorRank  *int

	// PTY gives rank 0 a terminal.
	PTY bool
	// ExternalLauncher means that an mpirun is calling, to start its helpers.
	ExternalLauncher bool
	// QuitOnInterrupt lets one SIGINT end the step. Otherwise the first prints the tasks' status, and only a second
	// within a second ends it.
	QuitOnInterrupt bool
	// DisableStatus sends SIGINT straight to the tasks. A second within a second still ends the step.
	DisableStatus bool

	// Prolog and Epilog are programs to run on this machine before and after the step.
	// They get the step's command as their arguments.
	Prolog string
	Epilog string

	// isConnection marks the step of a stepConn, whose task is no program of the user's.
	isConnection bool
}

// SallocOptions is what one salloc is to do.
type SallocOptions struct {
	CommonOptions
	// NewJob is the job to submit. If it is Detached, for --no-shell, salloc exits as soon as it has started.
	NewJob api.Submission
	// Argv is the command to run on this machine, with this process's environment and the job's variables.
	// It is the user's shell if none was given, and empty for --no-shell.
	Argv []string
	// Dir is where to run the command. Empty means the current directory.
	Dir string
	// KillSignal goes to the command when the allocation is revoked. Zero sends SIGHUP if salloc has a terminal, and
	// otherwise nothing.
	KillSignal int
	// Bell rings the terminal's bell when an allocation that had to wait is granted.
	Bell bool
}
