package cli

// This file lets `skerry wait` go on while a node of the first release leads, as any may during an upgrade. That
// leader does not know api.Progress, so the same answer is put together from listings.

import (
	"context"
	"strings"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/api"
)

// oldLeaderPause takes the place of the leader's waiting.
const oldLeaderPause = time.Second

func isUnknownCall(err error) bool {
	return api.Is(err, api.Invalid) && strings.Contains(err.Error(), "does not know the call")
}

// progressFromListings is api.Progress, but returns after a pause if the jobs have not ended. Until they have, it
// counts only those that are left, since the others would have to be read from history each time.
func progressFromListings(ctx context.Context, client api.Client, request api.ProgressOf) (api.JobProgress, error) {
	if request.Job.Step != nil {
		return api.JobProgress{}, api.Errorf(api.Invalid, "%s is a step; name its job", request.Job)
	}
	unfinished := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
	filter := api.JobFilter{Refs: []job.Ref{request.Job}, States: unfinished, Brief: true}
	live, err := api.Jobs.Do(ctx, client, filter)
	if err != nil {
		return api.JobProgress{}, err
	}
	if len(live.Jobs) > 0 {
		if !request.AtOnce {
			wake.After(ctx, oldLeaderPause)
		}
		return progressOfJobs(live.Jobs), nil
	}
	ended, err := api.Why.Do(ctx, client, request.Job)
	return progressOfJobs(ended.Jobs), err
}

func progressOfJobs(jobs []*job.Job) (progress api.JobProgress) {
	var failed []job.Indexes
	for _, j := range jobs {
		progress.Elements += j.Elements()
		switch {
		case j.State == job.Pending:
			progress.Waiting += j.Elements()
		case j.State.Active():
			progress.Running++
		case j.State != job.Completed:
			progress.Failed += j.Elements()
			if j.Array != nil {
				failed = append(failed, j.Array.Indexes())
			}
		}
	}
	progress.FailedIndexes = job.Union(failed...)
	if progress.Elements == 1 {
		progress.Job = jobs[0]
	}
	return progress
}
