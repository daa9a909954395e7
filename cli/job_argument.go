package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

func jobArgument(c *cli.Command) (job.Ref, error) {
	if c.NArg() != 1 {
		return job.Ref{}, fmt.Errorf("name one job, as in `skerry %s 42`; squeue and sacct list them", c.Name)
	}
	return job.ParseRef(c.Args().First())
}

// findJob looks up the command's argument. The step is nil unless the argument names one.
func findJob(ctx context.Context, c *cli.Command) (api.Explained, *job.Step, error) {
	ref, err := jobArgument(c)
	if err != nil {
		return api.Explained{}, nil, err
	}
	found, err := api.Why.Do(ctx, api.Local(), job.Ref{ID: ref.ID, Indexes: ref.Indexes})
	if err != nil || ref.Step == nil {
		return found, nil, err
	}
	j := found.Jobs[0]
	if report.IsArray(found.Jobs) {
		return found, nil, fmt.Errorf("job %d is an array; name one element's step, as in %[1]d_%d.%s", j.Array.ID, j.Array.Min, ref.Step)
	}
	step := j.Step(*ref.Step)
	if step == nil {
		return found, nil, fmt.Errorf("job %s has no step %s; `skerry show %[1]s` lists its steps", j.Label(), ref.Step)
	}
	return found, step, nil
}
