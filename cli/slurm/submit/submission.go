package submit

import (
	"errors"
	"fmt"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/node/api"
	"skerry/topology"
)

// submitJob hands a job to the cluster.
func submitJob(inv *command.Invocation, submission api.Submission) (api.Submitted, error) {
	if err := query.RespellShape(inv, submission.Request.EditShape()); err != nil {
		return api.Submitted{}, err
	}
	submitted, err := api.Submit.Do(inv.Ctx, inv.Client, submission)
	if submitted.Notice != "" {
		inv.Warnf("%s", submitted.Notice)
	}
	return submitted, query.ContactError(err)
}

// printEstimate answers --test-only: it says when and where a job would start, and submits nothing.
func printEstimate(inv *command.Invocation, submission api.Submission) error {
	submission.TestOnly = true
	submitted, err := submitJob(inv, submission)
	if err != nil {
		return fmt.Errorf("allocation failure: %w", err)
	}
	estimate := submitted.Estimate
	if estimate == nil {
		return errors.New("the cluster accepts the job, but gave no estimate")
	}
	start := query.NewFormatter(inv, inv.Now).FormatTime(estimate.Wait.Start, "Unknown")
	nodes := format.OrNull(topology.Compress(estimate.Planned.Nodes()))
	inv.Logf("Job %d to start at %s using %d processors on nodes %s in partition %s",
		submitted.ID, start, estimate.Planned.Total().CPUs, nodes, estimate.Partition)
	return nil
}
