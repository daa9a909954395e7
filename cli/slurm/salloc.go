package slurm

import (
	"cmp"
	"os"
	"strings"

	"skerry/cli/slurm/attend"
	"skerry/cli/slurm/option"
	"skerry/job"
)

func sallocOptions() option.Table[order] {
	return append(attendedOptions("SALLOC"),
		option.Flag("--no-shell", "Exit once the allocation is granted, and leave it to srun --jobid and scancel.", func(o *order) *bool { return &o.salloc.New.Detached }),
		option.New("-K --kill-command[=SIGNAL] $SALLOC_KILL_CMD", "Signal the command when the allocation is revoked (default TERM).", func(o *order, text string) (err error) {
			o.salloc.KillSignal, err = parseSignal(cmp.Or(text, "TERM"))
			return err
		}),
		option.Flag("--bell $SALLOC_BELL", "Ring the terminal's bell when the allocation is granted.", func(o *order) *bool { return &o.salloc.Bell }),
		option.New("--no-bell $SALLOC_NO_BELL", "Do not ring it.", func(o *order, _ string) error {
			o.salloc.Bell = false
			return nil
		}),
		option.Ignore[order]("--get-user-env[=MODE]", "The command has salloc's own environment."),
		option.Ignore[order]("--wait-all-nodes=0|1", "A job starts only on nodes that are ready."),
	)
}

func salloc(c *call) error {
	order, err := readSalloc(c)
	if err == nil {
		err = c.spellShape(&order.New.Request.Shape)
	}
	if err != nil {
		return err
	}
	return exitStatus(attend.Salloc(order))
}

func readSalloc(c *call) (attend.SallocOrder, error) {
	table := sallocOptions()
	o := &order{now: c.now}
	given, argv, err := table.ParseLeading(c.args)
	if err == nil {
		err = c.checkSlips(given)
	}
	if err == nil {
		err = o.apply(table.Environment(c.lookupEnv), given)
	}
	if err == nil {
		_, err = c.checkClusters(o.clusters)
	}
	s := o.salloc
	name := "interactive"
	switch {
	case err != nil:
		return s, err
	case s.New.Detached:
		name = "no-shell"
	case len(argv) == 0:
		s.Argv = []string{cmp.Or(c.getenv("SHELL"), "/bin/sh")}
	case argv[0] == ":":
		return s, errHeterogeneous
	default:
		s.Argv = argv
		name, err = programName(c.name, argv[0], o.WorkDir)
	}
	if err == nil {
		s.Dir, err = expandHome(o.WorkDir)
	}
	if err != nil {
		return s, err
	}
	o.Command = shorten(strings.Join(s.Argv, " "))
	err = o.settle(c, name)
	if err == nil && o.gpuBind != "" {
		err = os.Setenv(job.GPUBindVariable, o.gpuBind) // For the command's sruns.
	}
	s.Manner = o.Manner
	s.New.Request = o.Request
	return s, err
}
