package submit

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/submit/directive"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
)

// Sbatch returns the command that submits a batch script.
func Sbatch() command.Command { return sbatchCommand(readLoginEnvironment) }

func sbatchCommand(readLogin loginReader) command.Command {
	return command.Command{
		Name:     "sbatch",
		Summary:  "submit a batch script",
		Operands: "[SCRIPT [ARGUMENT...]]",
		Details:  sbatchDetails,
		Options:  func() option.Table { return new(submitOptions).sbatchTable() },
		Run:      func(inv *command.Invocation) error { return runSbatch(inv, readLogin) },
	}
}

func runSbatch(inv *command.Invocation, readLogin loginReader) error {
	o := &submitOptions{now: inv.Now}
	submission, err := o.readBatchJob(inv, readLogin)
	if err != nil {
		return explainUnknownOption(err)
	}
	return o.submitBatchJob(inv, submission)
}

// submitBatchJob hands the job to the cluster, prints its id, and carries out the options that follow from that.
func (o *submitOptions) submitBatchJob(inv *command.Invocation, submission api.Submission) error {
	cluster, err := query.CheckClusters(inv, o.clusters)
	if err != nil {
		return err
	}
	if o.testOnly {
		return printEstimate(inv, submission)
	}
	submitted, err := submitJob(inv, submission)
	if err != nil {
		return fmt.Errorf("Batch job submission failed: %w", err)
	}
	o.printJobID(inv, submitted.ID, cluster)
	if err := inv.Stdout.Flush(); err != nil {
		return fmt.Errorf("job %d was submitted, but its id could not be printed: %w", submitted.ID, err)
	}
	if o.priority != nil {
		setJobPriority(inv, submitted.ID, *o.priority)
	}
	if o.wait {
		return waitForJob(inv, submitted.ID)
	}
	return nil
}

// readBatchJob turns the command line, the variables and the script into a submission.
func (o *submitOptions) readBatchJob(inv *command.Invocation, readLogin loginReader) (api.Submission, error) {
	script, err := o.readSbatchOptions(inv)
	if err != nil {
		return api.Submission{}, err
	}
	return o.batchJobOf(inv, script, readLogin)
}

// batchJobOf makes the submission, once every setting has been applied.
func (o *submitOptions) batchJobOf(
	inv *command.Invocation, script batchScript, readLogin loginReader,
) (api.Submission, error) {
	if err := o.finishRequest(inv, filepath.Base(script.name)); err != nil {
		return api.Submission{}, err
	}
	if err := o.checkOutputs(inv, script.sources(o.request.SubmitDir)...); err != nil {
		return api.Submission{}, err
	}
	if script.isOperand {
		path := userfile.Resolve(o.request.SubmitDir, script.name)
		o.request.Command = shorten(strings.Join(append([]string{path}, script.args...), " "))
	}
	program, err := o.program(inv, script.args, readLogin)
	if err != nil {
		return api.Submission{}, err
	}
	program.Script = script.runnableText()
	program.EnvOptions = o.envOptions(inv)
	return api.Submission{Request: o.request, Array: o.array, Program: &program}, nil
}

// readSbatchOptions applies the settings of every source, and returns the script, which is one of them.
func (o *submitOptions) readSbatchOptions(inv *command.Invocation) (batchScript, error) {
	table := o.sbatchTable()
	given, operands, err := table.ParseLeading(inv.Args)
	if err != nil {
		return batchScript{}, err
	}
	inherited := table.Environment(inv.LookupEnv)

	// A first reading tells where the script is, and how to read it.
	if err := o.apply(inherited, given); err != nil {
		return batchScript{}, err
	}
	script, err := loadScript(inv, o.wrap, operands)
	if err != nil {
		return batchScript{}, err
	}
	var directives directive.Directives
	if !script.isWrapped {
		directives, err = directive.Read(script.text, table, o.ignorePBS)
		if err != nil {
			return batchScript{}, err
		}
	}

	// The second reading starts afresh, since the script's settings go beneath the others.
	o.reset()
	o.exportInScript = !slices.ContainsFunc(slices.Concat(inherited, given), option.Named("--export"))
	o.request.PBS = len(directives.Translated) > 0 && strings.Contains(script.text, "\n#PBS")
	return script, o.applyDirectives(inv, directives, inherited, given)
}

// applyDirectives applies a batch script's settings, and then those that win over them.
func (o *submitOptions) applyDirectives(
	inv *command.Invocation, directives directive.Directives, overriding ...[]option.Setting,
) error {
	for _, unread := range directives.Unread {
		inv.Warnf("%s", unread)
	}
	o.request.Batch = true
	o.request.Unread = directives.Unread
	sources := append([][]option.Setting{directives.Sbatch, directives.Translated}, overriding...)
	if err := checkLikelyMistakes(inv, slices.Concat(sources...)); err != nil {
		return err
	}
	if err := o.apply(sources...); err != nil {
		return err
	}
	o.printOptionsInForce(inv, sources...)
	return nil
}

// printJobID prints the line that clients parse. The cluster's name is empty unless --clusters was given.
func (o *submitOptions) printJobID(inv *command.Invocation, id job.ID, cluster string) {
	switch {
	case o.parsable && cluster != "":
		fmt.Fprintf(inv.Stdout, "%d;%s\n", id, cluster)
	case o.parsable:
		fmt.Fprintf(inv.Stdout, "%d\n", id)
	case o.common.Quiet:
	case cluster != "":
		fmt.Fprintf(inv.Stdout, "Submitted batch job %d on cluster %s\n", id, cluster)
	default:
		fmt.Fprintf(inv.Stdout, "Submitted batch job %d\n", id)
	}
}

// setJobPriority carries out --priority. It only warns if that fails, since the job has been submitted by then.
func setJobPriority(inv *command.Invocation, id job.ID, priority int64) {
	update := api.JobUpdate{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}, Priority: &priority}
	changed, err := api.Update.Do(inv.Ctx, inv.Client, update)
	if err == nil && len(changed.Failures) > 0 {
		err = changed.Failures[0]
	}
	if err != nil {
		inv.Warnf("--priority had no effect: %v", err)
	}
}

// waitForJob carries out --wait. It returns the job's exit status, or 1 if the job ended badly without one.
func waitForJob(inv *command.Invocation, id job.ID) error {
	client := inv.Client
	client.RetryForever = true
	list, err := api.Await.Do(inv.Ctx, client, api.Awaited{Job: id, Until: api.Ended})
	if err != nil {
		return fmt.Errorf("waiting for job %d: %w", id, err)
	}
	if len(list.Jobs) == 0 {
		return errors.New("the job ended, but its record is gone")
	}
	ended := list.Jobs[0]
	if ended.State == job.Completed {
		return nil
	}
	return command.ExitStatus(max(1, ended.Exit.Code))
}
