// Package attend runs srun and salloc: the commands that stay with their job.
//
// The caller has read the options and the environment, and hands over a plain
// value. Everything after that is here: waiting for the allocation, creating
// the step, its streams and terminal, signals, and the release.
package attend

import (
	"time"

	"skerry/job"
	"skerry/node/api"
)

// Manner is how a command behaves while it waits, and how much it says.
type Manner struct {
	// Immediate is how long to wait for an allocation, or for other steps to
	// make room, before failing. Zero waits for ever.
	Immediate time.Duration
	Quiet     bool // Say nothing but errors.
	Verbose   int  // How often -v was given.
}

// SrunOrder is one run of srun. Exactly one of Job and New is set.
type SrunOrder struct {
	Manner
	// Job is the running job to add a step to: --jobid, or the enclosing job.
	// It has Indexes when the user wrote an array's element as 7_3.
	Job *job.Ref
	// New is the job to submit, wait for and release afterwards. It is never TestOnly.
	New *api.Submission

	// Step lacks only what needs a terminal or a look at other processes:
	// Options.Terminal (see PTY) and Launcher. Options.Files holds the patterns
	// of real files, with "none" turned into /dev/null; see also the Rank fields.
	// With New, Step.Shape is empty: the step takes the shape of its job.
	Step job.StepRequest
	// Program has Argv, the environment after --export, the umask and the
	// ulimits. With MultiProg, Argv is the file's name and RankArgv is left empty.
	Program job.Program
	// MultiProg is the file of --multi-prog. It gives each rank's command once
	// the number of tasks is known; its error names a rank that has none.
	MultiProg func(tasks int) ([][]string, error)
	// Tasks is the count that srun itself was given or could work out; zero leaves it to the job.
	Tasks int

	// InputRank, OutputRank and ErrorRank keep one of srun's own streams to a single task, as in --input=0.
	InputRank, OutputRank, ErrorRank *int

	PTY              bool // Rank 0 gets a terminal.
	ExternalLauncher bool // --external-launcher or $SLURM_EXTERNAL_LAUNCHER: an mpirun is calling.
	QuitOnInterrupt  bool // One SIGINT ends the step. Otherwise the first prints the tasks' status, and a second within a second ends it.
	DisableStatus    bool // SIGINT goes straight to the tasks.
	// Prolog and Epilog are programs to run on this host before and after the step, with its command as their arguments.
	Prolog, Epilog string
}

// SallocOrder is one run of salloc.
type SallocOrder struct {
	Manner
	// New is the job to submit. It is Detached for --no-shell: say that it was granted, and exit.
	New api.Submission
	// Argv is the command to run on this host, with this process's environment
	// and the job's variables. It is the user's shell if none was given, and empty for --no-shell.
	Argv []string
	// Dir is where to run it (--chdir); empty is here.
	Dir string
	// KillSignal goes to the command when the allocation is revoked (--kill-command). Zero
	// sends SIGHUP if salloc has a terminal, and otherwise nothing.
	KillSignal int
	Bell       bool // Ring the terminal's bell when an allocation that had to wait is granted.
}
