package api

import (
	"cmp"
	"context"
	"slices"

	"skerry/job"
)

// EachHistoryPage calls visit with each page that the filter picks. A run whose
// record was corrected meanwhile can appear twice; the later one is right.
func EachHistoryPage(ctx context.Context, client Client, filter HistoryFilter, visit func(JobList)) error {
	for {
		page, err := History.Do(ctx, client, filter)
		if err != nil {
			return err
		}
		visit(page.JobList)
		filter.Cursor = page.Next
		if len(page.Next) == 0 {
			return nil
		}
	}
}

// ReadHistory returns all that the filter picks, in the order of job ids and attempts.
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
