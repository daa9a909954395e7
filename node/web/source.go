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
	cached      *clusterPage
	cachedUntil time.Time
}

// overview returns the cluster's status and its front page. All visitors share the result, so none may change it.
func (s *source) overview(ctx context.Context) (*clusterPage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if !began.After(s.cachedUntil) {
		return s.cached, nil
	}

	var queue queueDigest
	overview, err := api.ReadOverviewInPages(ctx, s.client, true, func(jobs []*job.Job) {
		queue.add(report.Public(jobs))
	})
	if err != nil {
		return nil, err
	}
	cacheTime := minCacheTime // Without a leader there is no view, and the time went on waiting and not on work.
	if overview.View != nil {
		overview.View = new(report.ViewForVisitors(*overview.View))
		cacheTime = min(max(minCacheTime, cacheCostFactor*time.Since(began)), maxCacheTime)
	}
	s.cached = new(newClusterPage(overview, &queue))
	s.cachedUntil = time.Now().Add(cacheTime)
	return s.cached, nil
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

// eachJobPage gives visit the queue and the jobs that ended lately, page by page. An error of visit's ends it.
func (s *source) eachJobPage(ctx context.Context, visit func([]report.Job) error) error {
	return api.Jobs.EachPage(ctx, s.client, api.JobFilter{Steps: true}, func(page api.JobList) error {
		jobs := make([]report.Job, len(page.Jobs))
		for i, j := range report.Public(page.Jobs) {
			jobs[i] = report.NewJob(j, page.Now, nil)
		}
		return visit(jobs)
	})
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
	var found report.Subject
	err = api.Why.EachPage(ctx, s.client, ref, func(page api.Explained) error {
		page.Jobs = report.Public(page.Jobs)
		for node, obstacle := range page.Obstacles {
			page.Obstacles[node] = report.PublicReason(obstacle)
		}
		return found.AddPage(page)
	})
	if err != nil {
		return jobDetails{}, err
	}
	if filter, needed := found.EarlierRuns(); needed {
		// Only figures are kept of these runs, so they need not be made public.
		if err := api.EachHistoryPage(ctx, s.client, filter, found.AddEarlierRuns); err != nil {
			return jobDetails{}, err
		}
	}

	details := jobDetails{Cluster: found.Cluster, Why: found.Why()}
	if found.IsArray() {
		details.Array = new(found.Array())
		return details, nil
	}
	details.Job = new(report.NewJob(found.First, found.Now, s.liveUsage(ctx, found.First)))
	details.Job.Advice = found.Advice()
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
