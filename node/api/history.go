package api

// This file reads history, whose answers come in pages.

import (
	"cmp"
	"context"
	"slices"

	"skerry/job"
)

// EachHistoryPage calls visit with each page of the jobs that the filter picks. A run can appear twice, as when its row
// was corrected or the leader changed meanwhile, and then the later one is right.
func EachHistoryPage(ctx context.Context, client Client, filter HistoryFilter, visit func(JobList)) error {
	return StreamHistory(ctx, client, filter, func(page JobList) error {
		visit(page)
		return nil
	})
}

// StreamHistory is EachHistoryPage for a visit that can fail, which ends the call. The jobs that have not ended come
// first, in the order of their ids, and then the rows in the order in which history got them.
func StreamHistory(ctx context.Context, client Client, filter HistoryFilter, visit func(JobList) error) error {
	restarts := 0
	for {
		var pages int
		var isLast bool
		var visitErr error
		err := History.EachPage(ctx, client, filter, func(page HistoryPage) error {
			pages++
			isLast = len(page.Next) == 0
			if !isLast {
				filter.Cursor = page.Next
			}
			visitErr = visit(page.JobList)
			return visitErr
		})
		wasCutShort := pages > 0 && visitErr == nil && Is(err, Unreachable)
		switch {
		case wasCutShort && restarts < maxRestarts:
			restarts++
		case err != nil || isLast:
			return err
		}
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
