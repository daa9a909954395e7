package api

import (
	"context"
	"time"

	"skerry/job"
)

// Overview is the whole cluster. With no leader there is no View, and no job is known.
type Overview struct {
	Members Membership
	View    *ClusterView
	Jobs    []*job.Job // Those that have not ended, in brief.
}

// electionTimeout is how long an overview waits for a leader before it says what is missing.
const electionTimeout = 5 * time.Second

// ReadOverview fails only if the local daemon does not answer, or the leader goes just then.
func ReadOverview(ctx context.Context, client Client, estimates bool) (o Overview, err error) {
	if _, err := Members.Do(ctx, client, None{}); err != nil {
		return o, err
	}
	led, cancel := context.WithTimeout(ctx, electionTimeout)
	defer cancel()
	if view, err := Cluster.Do(led, client, None{}); err == nil {
		states := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
		queue, err := Jobs.Do(ctx, client, JobFilter{States: states, Brief: true, Estimates: estimates})
		if err != nil {
			return o, err
		}
		o.View = &view
		o.Jobs = queue.Jobs
	}
	o.Members, err = Members.Do(ctx, client, None{}) // Asked again, since an election may have passed.
	return o, err
}
