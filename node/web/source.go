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

// An overview is reused for cacheCostFactor times as long as it took to read, within these bounds. Open pages thus
// keep the leader busy for about a tenth of its time at most, however many they are.
const (
	cacheCostFactor = 10
	minCacheTime    = time.Second
	maxCacheTime    = 15 * time.Second
)

// source makes all of the package's calls to the local daemon, and removes what is private from the replies.
// It is safe for concurrent use.
type source struct {
	client api.Client

	// mu guards the cache. It is held while an overview is read, so that other visitors wait for that one.
	mu          sync.Mutex
	cached      api.Overview
	cachedUntil time.Time
}

// overview returns the cluster's members, nodes and jobs. All visitors share the result, so none may change it.
func (s *source) overview(ctx context.Context) (api.Overview, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if !began.After(s.cachedUntil) {
		return s.cached, nil
	}

	overview, err := api.ReadOverview(ctx, s.client, true)
	if err != nil {
		return api.Overview{}, err
	}
	overview.Jobs = report.Public(overview.Jobs)
	cacheTime := minCacheTime // Without a leader there is no view, and the time went on waiting and not on work.
	if overview.View != nil {
		overview.View = new(report.ViewForVisitors(*overview.View))
		cacheTime = min(max(minCacheTime, cacheCostFactor*time.Since(began)), maxCacheTime)
	}
	s.cached = overview
	s.cachedUntil = time.Now().Add(cacheTime)
	return overview, nil
}

// clusterView returns the leader's view of the nodes.
func (s *source) clusterView(ctx context.Context) (api.ClusterView, error) {
	view, err := api.Cluster.Do(ctx, s.client, api.None{})
	if err != nil {
		return api.ClusterView{}, err
	}
	return report.ViewForVisitors(view), nil
}

// knowsLeader reports whether the daemon knows of a leader and, if it does not, what it says it is waiting for.
func (s *source) knowsLeader(ctx context.Context) (known bool, whyNot string) {
	members, err := api.Members.Do(ctx, s.client, api.None{})
	return err == nil && members.Leader != "", members.Waiting
}

// jobs returns the queue, and the jobs that ended lately.
func (s *source) jobs(ctx context.Context) ([]report.Job, error) {
	list, err := api.Jobs.Do(ctx, s.client, api.JobFilter{Steps: true})
	if err != nil {
		return nil, err
	}
	jobs := make([]report.Job, len(list.Jobs))
	for i, j := range report.Public(list.Jobs) {
		jobs[i] = report.NewJob(j, list.Now, nil)
	}
	return jobs, nil
}

// jobDetails is what `skerry show` and `skerry why` say about one id. Exactly one of Job and Array is set.
type jobDetails struct {
	Cluster string
	Job     *report.Job
	Array   *report.Array
	Why     report.Why
}

// job looks up a job, an array or an element by its id as a visitor typed it. The job may have ended long ago.
func (s *source) job(ctx context.Context, id string) (jobDetails, error) {
	ref, err := job.ParseRef(id)
	if err != nil || ref.Step != nil {
		return jobDetails{}, api.Errorf(api.Invalid, "%.40q is not a job; write one like 42 or 42_7", id)
	}
	explanation, err := api.Why.Do(ctx, s.client, ref)
	if err != nil {
		return jobDetails{}, err
	}
	earlierRuns, err := api.EarlierRuns(ctx, s.client, explanation.Jobs)
	if err != nil {
		return jobDetails{}, err
	}

	explanation.Jobs = report.Public(explanation.Jobs)
	for node, obstacle := range explanation.Obstacles {
		explanation.Obstacles[node] = report.PublicReason(obstacle)
	}

	jobs := explanation.Jobs
	details := jobDetails{Cluster: explanation.Cluster, Why: report.NewWhy(explanation)}
	if report.IsArray(jobs) {
		details.Array = new(report.NewArray(jobs, explanation.Now))
		details.Array.Advice = report.Advise(jobs, earlierRuns)
		return details, nil
	}
	details.Job = new(report.NewJob(jobs[0], explanation.Now, s.liveUsage(ctx, jobs[0])))
	details.Job.Advice = report.Advise(jobs, earlierRuns)
	return details, nil
}

// liveUsage returns what a running job has used so far on each node, or nil.
func (s *source) liveUsage(ctx context.Context, j *job.Job) map[string]contract.LiveUsage {
	if !j.State.Active() {
		return nil
	}
	usage, _ := api.Stats.Do(ctx, s.client, j.ID) // Without it, the report still has the steps that have ended.
	return usage
}
