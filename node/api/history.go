package api

// This file reads history, whose answers come in pages.

import (
	"cmp"
	"context"
	"slices"

	"skerry/job"
)

// EachHistoryPage calls visit with each page of the jobs that the filter picks. A run whose row was corrected
// meanwhile can appear twice, and then the later one is right.
func EachHistoryPage(ctx context.Context, client Client, filter HistoryFilter, visit func(JobList)) error {
	for {
		page, err := History.Do(ctx, client, filter)
		if err != nil {
			return err
		}
		visit(page.JobList)
		if len(page.Next) == 0 {
			return nil
		}
		filter.Cursor = page.Next
	}
}

// ReadHistory returns each run that the filter picks once, sorted by job id and attempt. With an error, it returns
// what it had read by then.
func ReadHistory(ctx context.Context, client Client, filter HistoryFilter) (JobList, error) {
	var all JobList
	runs := map[job.Run]*job.Job{}
	err := EachHistoryPage(ctx, client, filter, func(page JobList) {
		all.Now = page.Now
		all.Cluster = page.Cluster
		for _, j := range page.Jobs {
			runs[j.Run()] = j
		}
	})
	for _, j := range runs {
		all.Jobs = append(all.Jobs, j)
	}
	slices.SortFunc(all.Jobs, func(a, b *job.Job) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Attempt, b.Attempt))
	})
	return all, err
}

// EarlierRuns returns the runs that came before the latest ones, which must be of one job or of one array.
func EarlierRuns(ctx context.Context, client Client, latest []*job.Job) ([]*job.Job, error) {
	latestAttempt := map[job.ID]int{}
	for _, j := range latest {
		if j.Attempt > 0 {
			latestAttempt[j.ID] = j.Attempt
		}
	}
	if len(latestAttempt) == 0 {
		return nil, nil
	}
	ref := job.Ref{ID: latest[0].ID}
	if len(latest) > 1 {
		ref.ID = latest[0].Array.ID
	}
	filter := HistoryFilter{JobFilter: JobFilter{Refs: []job.Ref{ref}, Steps: true}, Duplicates: true}
	all, err := ReadHistory(ctx, client, filter)
	notEarlier := func(j *job.Job) bool { return j.Attempt >= latestAttempt[j.ID] }
	return slices.DeleteFunc(all.Jobs, notEarlier), err
}
