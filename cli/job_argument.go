package cli

// This file reads the argument JOB of `skerry why`, `show` and `logs`.

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

func jobArgument(cmd *cli.Command) (job.Ref, error) {
	if cmd.NArg() != 1 {
		return job.Ref{}, fmt.Errorf("name one job, as in `skerry %s 42`; squeue and sacct list them", cmd.Name)
	}
	return job.ParseRef(cmd.Args().First())
}

// findJob asks the cluster for the job or array that the argument names. The step is nil unless that names one.
func findJob(ctx context.Context, cmd *cli.Command) (*report.Subject, *job.Step, error) {
	ref, err := jobArgument(cmd)
	if err != nil {
		return nil, nil, err
	}
	withoutStep := job.Ref{ID: ref.ID, Indexes: ref.Indexes}
	found := new(report.Subject)
	err = api.Why.EachPage(ctx, api.Local(), withoutStep, found.AddPage)
	if err != nil || ref.Step == nil {
		return found, nil, err
	}
	step, err := findStep(found, *ref.Step)
	return found, step, err
}

func findStep(found *report.Subject, id job.StepID) (*job.Step, error) {
	j := found.First
	if found.IsArray() {
		const isArray = "job %d is an array; name one element's step, as in %[1]d_%d.%s"
		return nil, fmt.Errorf(isArray, j.Array.ID, j.Array.ExampleIndex(), id)
	}
	step := j.Step(id)
	if step == nil {
		return nil, fmt.Errorf("job %s has no step %s; `skerry show %[1]s` lists its steps", j.Label(), id)
	}
	return step, nil
}
