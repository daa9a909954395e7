package web

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

// pageOf gives the page its jobs a few at a time.
func pageOf(overview api.Overview) clusterPage {
	var digest queueDigest
	for page := range slices.Chunk(overview.Jobs, 7) {
		digest.add(page)
	}
	return newClusterPage(overview, &digest)
}

func TestOneUsersManyJobsDoNotHideAnothers(t *testing.T) {
	o := api.Overview{View: &api.ClusterView{}}
	now := time.Unix(1000, 0)
	for i := range 3 * maxRows {
		j := &job.Job{ID: job.ID(i + 1), User: job.User{UID: 1, Name: "ann"}, State: job.Running, Started: now}
		if i >= 3*maxRows-2 {
			j.User = job.User{UID: 2, Name: "bob"}
		}
		if i%2 == 1 {
			j.State = job.Pending
			j.Started = time.Time{}
			j.Wait.Start = now
		}
		o.Jobs = append(o.Jobs, j)
	}
	p := pageOf(o)
	var drawn []report.Job
	for _, b := range p.Timeline.Bars {
		drawn = append(drawn, b.Job)
	}
	for size, jobs := range map[int][]report.Job{2 * maxRows: p.Jobs, 2 * maxBars: drawn} {
		bobs := slices.DeleteFunc(slices.Clone(jobs), func(j report.Job) bool { return j.User != "bob" })
		if len(jobs) != size || len(bobs) != 2 {
			t.Errorf("%d jobs are shown, %d of them bob's; want %d and 2", len(jobs), len(bobs), size)
		}
	}
	if !p.Timeline.Partial {
		t.Error("the timeline does not say that it leaves jobs out")
	}
}

// render executes a template. The compiler does not check the names of the fields that one uses.
func render(t *testing.T, name string, page any, wanted ...string) {
	t.Helper()
	var html strings.Builder
	if err := parseTemplates().ExecuteTemplate(&html, name, page); err != nil {
		t.Fatal(err)
	}
	for _, want := range wanted {
		if !strings.Contains(html.String(), want) {
			t.Errorf("%s lacks %q:\n%s", name, want, &html)
		}
	}
}

func TestTheClusterPageShowsNodesAndJobs(t *testing.T) {
	now := time.Unix(1000, 0)
	running := &job.Job{ID: 1, State: job.Running, Started: now, Request: job.Request{Name: "<first>"}}
	planned := &job.Job{ID: 2, State: job.Pending}
	planned.Wait.Start = now.Add(10 * time.Minute)
	page := pageOf(api.Overview{View: &api.ClusterView{Now: now}, Jobs: []*job.Job{running, planned}})
	page.Leader = "n1"
	free := report.Card{Model: "a100", State: "free"}
	n := report.Node{
		Name:  "n1",
		State: "mixed",
		CPUs:  report.Gauge{Used: 4, Total: 8},
		GPUs:  report.Gauge{Used: 1, Total: 4},
		Cards: []report.Card{{Model: "a100", State: "held"}, free, free, free},
	}
	page.addToIsland(n)
	page.addFreeGPUs(n)
	render(t, "cluster.html", page,
		"shade2 mixed", "3 <small>a100</small>", "&lt;first&gt;", "5 min", `class="planned endless"`, "should start")
}

func TestTheJobPagePlotsSamples(t *testing.T) {
	j := &report.Job{Steps: []report.Step{{ID: "batch", Usage: &report.Usage{}}}}
	j.Allocs = []report.NodeAlloc{{
		Node:    "n1",
		CPUs:    2,
		Usage:   &report.Usage{},
		Samples: []report.Sample{{At: 30, CPULoad: 1}, {At: 60, CPULoad: 2}},
	}}
	render(t, "job.html", newJobPage(jobDetails{Job: j}),
		`points="0.0,75.0 250.0,75.0 250.0,0.0 500.0,0.0 "`, "limit 2", ">1:00<", "<td>batch")
}
