package slurm

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

func sbatchOptions() option.Table[order] {
	file := func(spec, help string, field func(*job.Files) *string) option.Option[order] {
		return option.Parsed(spec, help, parseFileName, func(o *order) *string { return field(&o.Files) })
	}
	requeue := func(spec, help string, choice job.Requeue) option.Option[order] {
		return option.New(spec, help, func(o *order, _ string) error {
			o.Requeue = choice
			return nil
		})
	}
	return slices.Concat(jobOptions("SBATCH"), launchOptions("$SBATCH_EXPORT", "$SBATCH_OPEN_MODE"), option.Table[order]{
		option.Parsed("-a --array=INDEXES $SBATCH_ARRAY_INX", "Submit an array, such as 1-100, 1,3,5 or 0-20:2; with %N, at most N run at once.", job.ParseArray, func(o *order) **job.Array { return &o.array }),
		file("-o --output=PATTERN $SBATCH_OUTPUT", "File for standard output (default slurm-%j.out, or slurm-%A_%a.out).", func(f *job.Files) *string { return &f.Stdout }),
		file("-e --error=PATTERN $SBATCH_ERROR", "File for standard error (default: with the output).", func(f *job.Files) *string { return &f.Stderr }),
		file("-i --input=PATTERN $SBATCH_INPUT", "File for standard input (default /dev/null).", func(f *job.Files) *string { return &f.Stdin }),
		option.New("--wrap=COMMAND", "Run this line with sh, in place of a script.", func(o *order, text string) error {
			o.wrap = &text
			return nil
		}),
		option.Flag("--parsable", "Print only the job's id.", func(o *order) *bool { return &o.parsable }),
		option.Flag("-W --wait $SBATCH_WAIT", "Wait for the job to end, and exit with its status.", func(o *order) *bool { return &o.wait }),
		requeue("--requeue $SBATCH_REQUEUE", "Let the job run again even while a node of it is silent.", job.RequeueLeased),
		requeue("--no-requeue $SBATCH_NO_REQUEUE", "Never run the job again.", job.RequeueNever),
		option.New("--kill-on-invalid-dep=yes|no", "Whether to cancel the job when its dependency can never be met (default yes).", func(o *order, text string) error {
			kill, err := parseYes(text)
			o.keepOnBadDependency = !kill
			return err
		}),
		option.Text("--export-file=FILE|FD", "Take the variables from NAME=VALUE entries separated by NUL.", func(o *order) *string { return &o.exportFile }),
		option.Flag("--get-user-env[=MODE] $SBATCH_GET_USER_ENV", "Add the variables that your login shell has on this machine, as an --export without ALL does.", func(o *order) *bool { return &o.loginEnv }),
		option.Flag("--ignore-pbs $SBATCH_IGNORE_PBS", "Do not read #PBS and #BSUB lines.", func(o *order) *bool { return &o.ignorePBS }),
		option.New("--priority=N|TOP", "Put the job ahead of others. As in Slurm, it is ignored unless you are an admin.", func(o *order, text string) error {
			priority, err := parsePriority(text)
			o.Hold = o.Hold || priority == 0
			if priority > 0 {
				o.priority = &priority
			}
			return err
		}),
		option.Ignore[order]("--wait-all-nodes=0|1", "A job starts only on nodes that are ready."),
		option.Refuse[order]("--cpu-bind=KIND --cpu_bind", "it is an option of srun; move it to the script's srun line"),
		option.Refuse[order]("--mpi=KIND", "it is an option of srun, which needs none to start an MPI program; leave it out"),
		option.Refuse[order]("--batch=FEATURES", "the script runs on the job's first node; use --constraint"),
	})
}

func sbatchDetails() string {
	return `Options may also stand in #SBATCH lines, before the script's first command. These #PBS options are
read there too, and as in Slurm they win: -a -A -d -e -h -j -J -l -m -M -N -o -p -q -r -t -v -V -w -W -z. Of -l: walltime cput
mem pmem nodes (ppn, gpus) select (ncpus, mpiprocs, ompthreads, mem, ngpus) ncpus procs place nice.
These have no effect: -c -C -k -P -R -S -u -X. These #BSUB options are read: -cwd -e -J -m -M -n -o -q -W -x.
Any other line that looks like a directive and is not read gets a warning, and skerry show lists it.
File names may hold %j (job), %A and %a (array and index), %x (name), %u (user), %N (node) and %%, and may start with ~.
A script may take 4 MiB, the environment and arguments 2 MiB, and an array 1,000,000 elements.
`
}

func sbatch(c *call) error {
	o, submission, err := readBatchJob(c)
	if err != nil {
		return err
	}
	cluster, err := c.checkClusters(o.clusters)
	if err != nil {
		return err
	}
	if o.testOnly {
		return c.estimate(submission)
	}
	accepted, err := c.submit(submission)
	if err != nil {
		return fmt.Errorf("Batch job submission failed: %w", err)
	}
	lead := "Submitted batch job "
	joint := " on cluster "
	if o.parsable {
		lead = ""
		joint = ";"
	}
	if cluster == "" {
		joint = ""
	}
	if !o.Quiet || o.parsable {
		fmt.Fprintf(c.out, "%s%d%s%s\n", lead, accepted.ID, joint, cluster)
	}
	if err := c.out.Flush(); err != nil {
		return fmt.Errorf("job %d was submitted, but its id could not be printed: %w", accepted.ID, err)
	}
	if o.priority != nil {
		c.prioritize(accepted.ID, o.priority)
	}
	if o.wait {
		return c.awaitEnd(accepted.ID)
	}
	return nil
}

// readBatchJob turns the command line, the variables and the script into a submission.
func readBatchJob(c *call) (*order, api.Submission, error) {
	table := sbatchOptions()
	given, operands, err := table.ParseLeading(c.args)
	if err != nil {
		return nil, api.Submission{}, err
	}
	inherited := table.Environment(c.lookupEnv)
	// A first reading tells where the script is, and how to read it.
	first := &order{now: c.now}
	if err := first.apply(inherited, given); err != nil {
		return nil, api.Submission{}, err
	}
	script, err := loadScript(c, first.wrap, operands)
	if err != nil {
		return nil, api.Submission{}, err
	}
	var lines directives
	if !script.wrapped {
		lines, err = readDirectives(script.text, table, first.ignorePBS)
		if err != nil {
			return nil, api.Submission{}, err
		}
	}
	for _, unread := range lines.unread {
		c.warn("%s", unread)
	}
	o := &order{now: c.now, Request: job.Request{Batch: true, Unread: lines.unread}}
	o.PBS = len(lines.foreign) > 0 && strings.Contains(script.text, "\n#PBS")
	if err := c.checkSlips(lines.sbatch, lines.foreign, inherited, given); err != nil {
		return nil, api.Submission{}, err
	}
	if err := o.apply(lines.sbatch, lines.foreign, inherited, given); err != nil {
		return nil, api.Submission{}, err
	}
	if err := o.settle(c, filepath.Base(script.name)); err != nil {
		return nil, api.Submission{}, err
	}
	sources := append(o.hostSources(), scriptSource(script, o.SubmitDir))
	if err := c.checkOutputs(o.Request, o.array, sources...); err != nil {
		return nil, api.Submission{}, err
	}
	var args []string
	if len(operands) > 0 {
		args = operands[1:]
		o.Command = shorten(strings.Join(append([]string{resolve(o.SubmitDir, script.name)}, args...), " "))
	}
	program, err := o.program(c, args)
	program.Script = script.runnable()
	return o, api.Submission{Request: o.Request, Array: o.array, Program: &program}, err
}

func (c *call) prioritize(id job.ID, priority *int64) {
	changed, err := api.Update.Do(c.ctx, c.client, api.JobUpdate{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}, Priority: priority})
	if err == nil && len(changed.Failures) > 0 {
		err = changed.Failures[0]
	}
	if err != nil {
		c.warn("--priority had no effect: %v", err)
	}
}

// awaitEnd gives the job's exit status, or 1 if it ended badly without one.
func (c *call) awaitEnd(id job.ID) error {
	client := c.client
	client.RetryForever = true
	list, err := api.Await.Do(c.ctx, client, api.Awaited{Job: id, Until: api.Ended})
	switch {
	case err != nil:
		return fmt.Errorf("waiting for job %d: %w", id, err)
	case len(list.Jobs) == 0:
		return errors.New("the job ended, but its record is gone")
	case list.Jobs[0].State == job.Completed:
		return nil
	}
	return exitStatus(max(1, list.Jobs[0].Exit.Code))
}
