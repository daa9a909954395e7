// Package slurm is Slurm's commands: their options, input variables, layouts and exit codes.
//
// [Run] is the way in. The commands print what Slurm prints, because programs
// parse it; advice goes only to a terminal, and warnings to standard error anywhere.
// Each has one table of options, from which its parser, its --help and its manual page all come.
package slurm

import (
	"bufio"
	"context"
	"os"
	"time"

	"golang.org/x/term"

	"skerry/cli/slurm/option"
	"skerry/node/api"
)

// slurmVersion is the release whose behaviour launchers should assume.
const slurmVersion = "24.05.8"

const versionLine = "slurm " + slurmVersion + " (skerry)\n"

type command struct {
	name, summary, operands string
	details                 func() string
	options                 func() []option.Description
	run                     func(*call) error
}

func describe[T any](table func() option.Table[T]) func() []option.Description {
	return func() []option.Description { return table().Describe() }
}

func commands() []command {
	return []command{
		{"sbatch", "submit a batch script", "[SCRIPT [ARGUMENT...]]", sbatchDetails, describe(sbatchOptions), sbatch},
		{"srun", "run tasks in parallel, in a job or in a new one", "PROGRAM [ARGUMENT...]", nil, describe(srunOptions), srun},
		{"salloc", "run a command or a shell that holds an allocation", "[COMMAND [ARGUMENT...]]", nil, describe(sallocOptions), salloc},
		{"sbcast", "copy a file to each node of a job", "FILE DESTINATION", nil, describe(sbcastOptions), sbcast},
		{"squeue", "list waiting and running jobs", "", squeueDetails, describe(squeueOptions), squeue},
		{"sinfo", "list partitions and nodes", "", sinfoDetails, describe(sinfoOptions), sinfo},
		{"sacct", "list past and present jobs with their steps", "", sacctDetails, describe(sacctOptions), sacct},
		{"sstat", "show what running steps use", "", sstatDetails, describe(sstatOptions), sstat},
		{"scancel", "cancel or signal jobs and steps", "[JOB[_INDEX][.STEP]...]", nil, describe(scancelOptions), scancel},
		{"scontrol", "show and change jobs, nodes and reservations", "[COMMAND]", scontrolDetails, describe(scontrolOptions), scontrol},
		{"sacctmgr", "list users, limits and the cluster as Slurm's accounting does", "show ENTITY [NAME] [format=FIELDS]", sacctmgrDetails, describe(sacctmgrOptions), sacctmgr},
		{"sprio", "list waiting jobs with their priorities", "", sprioDetails, describe(sprioOptions), sprio},
		{"sshare", "list each user's recent usage", "", sshareDetails, describe(sshareOptions), sshare},
		{"sreport", "sum up the cluster's use over a period", "cluster REPORT [start=WHEN] [end=WHEN]", sreportDetails, describe(sreportOptions), sreport},
		{"seff", "say how well a job used its CPUs and memory", "JOB", nil, describe(seffOptions), seff},
	}
}

// Names lists the commands.
func Names() []string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// Run carries out the named command with the arguments after its name, and returns its exit status.
func Run(name string, args []string) int {
	c := &call{
		ctx: context.Background(), name: name, args: args, client: api.Local(),
		environ: os.Environ(), login: loginEnvironment, uid: uint32(os.Getuid()), now: time.Now(),
		stdin: os.Stdin, out: bufio.NewWriterSize(os.Stdout, 64<<10), stderr: os.Stderr,
		watched: term.IsTerminal(int(os.Stderr.Fd())),
	}
	c.client.Waiting = func(why string) { c.say("%s", why) }
	return c.run()
}
