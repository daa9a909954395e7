package api

import (
	"context"
	"time"

	"skerry/job"
)

// Overview is the whole cluster, gathered from several calls. With no leader it has only Members.
type Overview struct {
	Members Membership
	View    *ClusterView
	// Jobs has those that have not ended, in the brief form of a JobFilter.
	Jobs []*job.Job
}

// electionTimeout is how long an overview waits for a leader, before it makes do without one.
const electionTimeout = 5 * time.Second

// ReadOverview gathers an Overview, with the start times of waiting jobs if estimates is set. It fails only if the
// local daemon does not answer, or if the leader is lost between two of its calls.
func ReadOverview(ctx context.Context, client Client, estimates bool) (Overview, error) {
	var jobs []*job.Job
	overview, err := readOverview(ctx, client, estimates, func(filter JobFilter) error {
		queue, err := Jobs.Do(ctx, client, filter)
		jobs = queue.Jobs
		return err
	})
	overview.Jobs = jobs
	return overview, err
}

// ReadOverviewInPages is ReadOverview for a caller that must not hold the whole queue. It gives visit the jobs page
// by page, in the order of their ids, and leaves them out of the Overview.
func ReadOverviewInPages(ctx context.Context, client Client, estimates bool, visit func([]*job.Job)) (Overview, error) {
	return readOverview(ctx, client, estimates, func(filter JobFilter) error {
		return Jobs.EachPage(ctx, client, filter, func(page JobList) error {
			visit(page.Jobs)
			return nil
		})
	})
}

func readOverview(ctx context.Context, client Client, estimates bool, list func(JobFilter) error) (Overview, error) {
	var overview Overview
	// This call comes first so that a missing daemon is not taken for a missing leader.
	if _, err := Members.Do(ctx, client, None{}); err != nil {
		return overview, err
	}

	electionCtx, cancel := context.WithTimeout(ctx, electionTimeout)
	defer cancel()
	view, err := Cluster.Do(electionCtx, client, None{})
	hasLeader := err == nil
	if hasLeader {
		unfinished := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
		if err := list(JobFilter{States: unfinished, Brief: true, Estimates: estimates}); err != nil {
			return overview, err
		}
		overview.View = &view
	}

	// The members are read again, since an election may have finished meanwhile.
	overview.Members, err = Members.Do(ctx, client, None{})
	return overview, err
}
