package submit

import (
	"slices"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// sallocTable is all of salloc's options.
func (o *submitOptions) sallocTable() option.Table {
	return slices.Concat(o.jobOptions("SALLOC"), o.interactiveOptions("SALLOC"), o.sallocOwnOptions())
}

func (o *submitOptions) sallocOwnOptions() option.Table {
	return option.Table{
		option.Flag("--no-shell", &o.salloc.NewJob.Detached,
			"Exit once the allocation is granted, and leave it to srun --jobid and scancel."),
		option.Parsed("-K --kill-command[=SIGNAL] $SALLOC_KILL_CMD",
			&o.salloc.KillSignal, parse.WithDefault("TERM", parse.Signal),
			"Signal the command when the allocation is revoked (default TERM)."),
		option.Flag("--bell $SALLOC_BELL", &o.salloc.Bell,
			"Ring the terminal's bell when the allocation is granted."),
		option.Assign("--no-bell $SALLOC_NO_BELL", &o.salloc.Bell, false,
			"Do not ring it."),
		option.Refuse("--container-image=IMAGE --container-mounts --container-name --container-workdir",
			"salloc's command runs on this machine; give the option to srun"),
		option.Ignore("--get-user-env[=MODE]", "The command has salloc's own environment."),
		option.Ignore("--wait-all-nodes=0|1", "A job starts only on nodes that are ready."),
	}
}
