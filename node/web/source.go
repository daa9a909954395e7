package web

import (
	"context"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/web/page"
)

// A status is reused for costFactor times as long as it took to read, within these bounds. Programs that poll it thus
// keep the leader busy for about a tenth of its time at most, however many they are.
const (
	minCacheTime = time.Second
	maxCacheTime = 15 * time.Second
)

// These are how long a page waits for the view of a leader that this node knows of, and of one that it does not.
// The second may answer all the same, if it only cannot commit.
const (
	leaderTimeout   = 3 * time.Second
	noLeaderTimeout = 500 * time.Millisecond
)

// source calls the local daemon as a visitor, and removes what is private from the replies.
// It is safe for concurrent use.
type source struct {
	client   api.Client
	readings readings

	// mu guards the cache. It is held while a status is read, so that other visitors wait for that one.
	mu          sync.Mutex
	cached      report.Status
	cachedUntil time.Time
}

func newSource(client api.Client) *source {
	return &source{client: client, readings: readings{byKey: map[string]func() (any, error){}}}
}

// status reads the whole queue. All visitors share the result, so none may change it.
func (s *source) status(ctx context.Context) (report.Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if !began.After(s.cachedUntil) {
		return s.cached, nil
	}

	var queue report.QueueSum
	overview, err := api.ReadOverviewInPages(ctx, s.client, false, func(jobs []*job.Job) {
		queue.Add(report.Public(jobs))
	})
	if err != nil {
		return report.Status{}, err
	}
	cacheTime := minCacheTime // Without a leader there is no view, and the time went on waiting and not on work.
	if overview.View != nil {
		overview.View = new(report.ViewForVisitors(*overview.View))
		cacheTime = min(max(minCacheTime, costFactor*time.Since(began)), maxCacheTime)
	}
	s.cached = queue.Status(overview)
	s.cachedUntil = time.Now().Add(cacheTime)
	return s.cached, nil
}

// cluster returns what every page needs. If there is no leader, it returns the members with an error.
func (s *source) cluster(ctx context.Context) (*page.Cluster, api.Membership, error) {
	members, err := api.Members.Do(ctx, s.client, api.None{})
	if err != nil {
		return nil, members, err
	}
	cluster, err := share(ctx, &s.readings, "cluster", func(ctx context.Context) (*page.Cluster, error) {
		timeout := leaderTimeout
		if members.Leader == "" {
			timeout = noLeaderTimeout
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		view, err := s.clusterView(ctx)
		if err != nil {
			return nil, err
		}
		return page.NewCluster(api.Overview{Members: members, View: &view}), nil
	})
	return cluster, members, err
}

// search returns one page of jobs.
func (s *source) search(ctx context.Context, search api.JobSearch) (api.FoundJobs, error) {
	found, err := ask(ctx, s, api.Search, search)
	found.Jobs = report.Public(found.Jobs)
	return found, err
}

// queue returns the summary of the queue.
func (s *source) queue(ctx context.Context) (api.QueueSummary, error) {
	summary, err := ask(ctx, s, api.Queue, api.None{})
	summary.Jobs = report.Public(summary.Jobs)
	return summary, err
}

// eventsOf returns what has happened to a node.
func (s *source) eventsOf(ctx context.Context, node string) (report.Events, error) {
	list, err := ask(ctx, s, api.Audit, api.AuditFilter{Nodes: []string{node}})
	return report.NewEvents(report.AuditForVisitors(list)), err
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
	// First is the job, or one of the array's.
	First *job.Job
	Job   *report.Job
	Array *report.Array
	Why   report.Why
	// IsAbridged says that Why has only the reason of a job that waits.
	IsAbridged bool
}

// whyCall is api.Why or api.QuickWhy.
type whyCall = api.Call[job.Ref, api.Explained]

// parseJob reads the id of a job, an array or some of its elements, as a visitor typed it.
func parseJob(id string) (job.Ref, error) {
	ref, err := job.ParseRef(id)
	if err != nil || ref.Step != nil {
		return job.Ref{}, api.Errorf(api.Invalid, "%.40q is not a job; write one like 42 or 42_7", id)
	}
	return ref, nil
}

// publicJob is job for a visitor.
func (s *source) publicJob(ctx context.Context, id string) (jobDetails, error) {
	ref, err := parseJob(id)
	if err != nil {
		return jobDetails{}, err
	}
	return s.job(ctx, viewer{client: s.client}, api.Why, ref)
}

// job looks up a job that may have ended long ago. It keeps what is private only if the viewer owns the job.
func (s *source) job(ctx context.Context, v viewer, why whyCall, ref job.Ref) (jobDetails, error) {
	var found report.Subject
	var isAbridged bool
	err := why.EachPage(ctx, v.client, ref, func(page api.Explained) error {
		isAbridged = isAbridged || page.Waiting != nil && len(page.Waiting.Lines) == 0
		if len(page.Jobs) > 0 && !v.owns(page.Jobs[0]) {
			page.Jobs = report.Public(page.Jobs)
		}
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
		if err := api.EachHistoryPage(ctx, v.client, filter, found.AddEarlierRuns); err != nil {
			return jobDetails{}, err
		}
	}

	details := jobDetails{First: found.First, Why: found.Why(), IsAbridged: isAbridged}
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
	const nodeTimeout = 2 * time.Second // A hung node must not hang its jobs' pages.
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	usage, _ := api.Stats.Do(ctx, s.client, j.ID) // Without it, the report still has the steps that have ended.
	return usage
}
