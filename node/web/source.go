package web

import (
	"context"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/report"
)

// source asks the daemon, and gives out nothing private.
type source struct {
	client api.Client

	mu      sync.Mutex
	latest  api.Overview
	expires time.Time
}

// overview is shared by all visitors, and is kept longer the more it cost, so that open pages cannot load the leader.
func (s *source) overview(ctx context.Context) (api.Overview, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if began := time.Now(); began.After(s.expires) {
		o, err := api.ReadOverview(ctx, s.client, true)
		if err != nil {
			return o, err
		}
		keep := time.Second
		o.Jobs = report.Public(o.Jobs)
		if o.View != nil {
			o.View = new(report.ViewForVisitors(*o.View))
			keep = min(max(keep, 10*time.Since(began)), 15*time.Second)
		}
		s.latest, s.expires = o, time.Now().Add(keep)
	}
	return s.latest, nil
}

// jobs is the queue, and the jobs that ended lately.
func (s *source) jobs(ctx context.Context) ([]report.Job, error) {
	list, err := api.Jobs.Do(ctx, s.client, api.JobFilter{Steps: true})
	jobs := make([]report.Job, len(list.Jobs))
	for i, j := range report.Public(list.Jobs) {
		jobs[i] = report.NewJob(j, list.Now, nil)
	}
	return jobs, err
}

// foundJob has either a Job or an Array.
type foundJob struct {
	Cluster string
	Job     *report.Job
	Array   *report.Array
	Why     report.Why
}

func (s *source) job(ctx context.Context, id string) (foundJob, error) {
	ref, err := job.ParseRef(id)
	if err != nil || ref.Step != nil {
		return foundJob{}, api.Errorf(api.Invalid, "%.40q is not a job; write one like 42 or 42_7", id)
	}
	e, err := api.Why.Do(ctx, s.client, ref)
	if err != nil {
		return foundJob{}, err
	}
	earlier, err := api.EarlierRuns(ctx, s.client, e.Jobs)
	if err != nil {
		return foundJob{}, err
	}
	e.Jobs = report.Public(e.Jobs)
	for node, obstacle := range e.Obstacles {
		e.Obstacles[node] = report.PublicReason(obstacle)
	}
	found := foundJob{Cluster: e.Cluster, Why: report.NewWhy(e)}
	if report.IsArray(e.Jobs) {
		found.Array = new(report.NewArray(e.Jobs, e.Now))
		found.Array.Advice = report.Advise(e.Jobs, earlier)
		return found, nil
	}
	var live map[string]contract.LiveUsage
	if j := e.Jobs[0]; j.State.Active() {
		live, _ = api.Stats.Do(ctx, s.client, j.ID) // Without it, the report has the steps that have ended.
	}
	found.Job = new(report.NewJob(e.Jobs[0], e.Now, live))
	found.Job.Advice = report.Advise(e.Jobs, earlier)
	return found, nil
}
