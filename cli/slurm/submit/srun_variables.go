package submit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

// Slurm uses the same names, such as $SLURM_NTASKS, for two kinds of variables. Output variables are set by a job or a
// step to describe itself. Input variables are set by a user to stand for srun's options. This file tells them apart.

// dropOutputVariables takes out the settings whose variables only describe the job or the enclosing step.
// Taken for requests, they would shrink a step or set it against its own flags.
// The wait for the cluster is bounded by immediate, unless that is zero.
func dropOutputVariables(
	inv *command.Invocation, inherited []option.Setting, stepsJob job.Ref, immediate time.Duration,
) ([]option.Setting, error) {
	var jobVariables []string
	enclosingJob := cmp.Or(inv.Getenv("SLURM_JOB_ID"), inv.Getenv("SLURM_JOBID"))
	if enclosingJob == stepsJob.String() {
		var err error
		jobVariables, err = outputVariablesOf(inv, stepsJob, immediate)
		if err != nil {
			return nil, err
		}
	}
	isOutput := func(setting option.Setting) bool { return isOutputVariable(inv, setting, jobVariables) }
	return slices.DeleteFunc(inherited, isOutput), nil
}

// outputVariablesOf asks the cluster which variables a job sets. It returns nil for a job that is unknown.
func outputVariablesOf(inv *command.Invocation, ref job.Ref, immediate time.Duration) ([]string, error) {
	ctx := inv.Ctx
	if immediate > 0 {
		tooLate := errors.New("Unable to contact slurm controller in the time that --immediate allows")
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, immediate, tooLate)
		defer cancel()
	}
	client := inv.Client
	client.RetryForever = true // A running job must outlast an outage of the leader.
	list, err := api.Jobs.Do(ctx, client, api.JobFilter{Refs: []job.Ref{ref}, Brief: true})
	if err != nil {
		return nil, err
	}
	for _, j := range list.Jobs {
		if j.ID == ref.ID {
			return j.Environment(list.Cluster), nil
		}
	}
	return nil, nil
}

// isOutputVariable judges one setting by comparing its value with those that the step's job sets. If jobVariables is
// nil, srun is not inside that job, and so whatever describes a job describes some other one.
func isOutputVariable(inv *command.Invocation, setting option.Setting, jobVariables []string) bool {
	variable := strings.TrimPrefix(setting.Source, "$")
	switch {
	case setting.Name() == "--jobid":
		return false
	case setting.Name() == "--job-name": // A step is named after its program, and not after its job.
		return true
	case variable == "SRUN_CPUS_PER_TASK": // Scripts copy the job's -c into it, which Slurm 22.05 needed.
		return slices.Contains(jobVariables, "SLURM_CPUS_PER_TASK="+setting.Text)
	case !job.DescribesJob(variable):
		return false
	case jobVariables == nil || slices.Contains(jobVariables, variable+"="+setting.Text):
		return true
	}
	// The value is not the job's. So either the user set it, or an enclosing step did.
	switch setting.Name() {
	case "--nodes":
		return setting.Text == inv.Getenv("SLURM_STEP_NUM_NODES")
	case "--ntasks":
		return setting.Text == inv.Getenv("SLURM_STEP_NUM_TASKS")
	}
	// There is nothing to compare the other variables with, so inside a step they are all taken to be that step's.
	return inv.Getenv("SLURM_STEP_ID") != ""
}
