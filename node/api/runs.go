package api

import (
	"context"
	"slices"

	"skerry/job"
)

// EarlierRuns returns the runs that came before these, which are one job or the records of one array.
func EarlierRuns(ctx context.Context, client Client, latest []*job.Job) ([]*job.Job, error) {
	attempts := map[job.ID]int{}
	for _, j := range latest {
		if j.Attempt > 0 {
			attempts[j.ID] = j.Attempt
		}
	}
	if len(attempts) == 0 {
		return nil, nil
	}
	ref := job.Ref{ID: latest[0].ID}
	if len(latest) > 1 {
		ref.ID = latest[0].Array.ID
	}
	filter := HistoryFilter{JobFilter: JobFilter{Refs: []job.Ref{ref}, Steps: true}, Duplicates: true}
	all, err := ReadHistory(ctx, client, filter)
	return slices.DeleteFunc(all.Jobs, func(j *job.Job) bool { return j.Attempt >= attempts[j.ID] }), err
}
