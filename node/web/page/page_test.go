package page

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/usage"
	"skerry/topology"
)

var now = time.Date(2030, time.March, 15, 12, 0, 0, 0, time.UTC)

func clusterOf(nodes ...api.Node) *Cluster {
	return NewCluster(api.Overview{View: &api.ClusterView{Now: now, Leader: "n1", Nodes: nodes}})
}

// expectHTML renders a page. The compiler does not check the names of the fields that a template uses.
func expectHTML(t *testing.T, page Page, wanted ...string) {
	t.Helper()
	html, err := NewRenderer().Render(Frame{Root: "./", Cluster: "lab"}, page)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range wanted {
		if !strings.Contains(string(html), want) {
			t.Errorf("the page lacks %q:\n%s", want, html)
		}
	}
}

func TestSentencesLinkToJobsAndNodes(t *testing.T) {
	c := clusterOf(api.Node{Name: "n01"}, api.Node{Name: "gpu-a.lab"})
	for sentence, want := range map[string]string{
		"Job 7_3 ran on n[01-04],gpu-a.lab.":    "jobs/7_3 nodes/n%5B01-04%5D nodes/gpu-a.lab",
		"It waits for jobs 4, 5_[1-9%2] and 6.": "jobs/4 jobs/5 jobs/6",
		"jobs 4, 5 and 12 more":                 "jobs/4 jobs/5",
		"Array 5, 40 elements: 3 failed on n2":  "jobs/5",
		"there is no job 9":                     "",
		"Step 0 of job 2 had `job 3`":           "jobs/2",
	} {
		var hrefs []string
		var whole string
		for _, span := range c.link(sentence) {
			whole += span.Text
			hrefs = append(hrefs, strings.Fields(span.Href)...)
		}
		if got := strings.Join(hrefs, " "); got != want || whole != strings.ReplaceAll(sentence, "`", "") {
			t.Errorf("%q becomes %q with the links %q, want %q", sentence, whole, got, want)
		}
	}
}

func TestMomentsInSentencesCanBeGivenInTheBrowsersZone(t *testing.T) {
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, time.DateTime + " MST"} {
		text := clusterOf().link("It starts at " + now.Local().Format(layout) + " (in 5:00).")
		if len(text) != 3 || !text[1].Time.Equal(now) {
			t.Errorf("%s gives %v", layout, text)
		}
	}
	if text := clusterOf().link("at 2030-01-01 10:00:00 XYZ"); len(text) != 1 {
		t.Errorf("a time of an unknown zone gives %v", text)
	}
}

func TestOnlyWhatAJobCouldGetIsFree(t *testing.T) {
	node := func(name string, change func(*api.Node)) api.Node {
		n := api.Node{Name: name, CPUs: 8, Memory: 8 * topology.GiB, GPUs: []topology.GPU{{Model: "a100"}}}
		change(&n)
		return n
	}
	front := NewFront(clusterOf(
		node("n1", func(n *api.Node) { n.UsedCPUs = 3 }),
		node("n2", func(n *api.Node) { n.UsedCPUs = 8 }),
		node("n3", func(n *api.Node) { n.UsedMemory = n.Memory }),
		node("n4", func(n *api.Node) { n.Silent = true }),
		node("n5", func(n *api.Node) { n.Reservation = "class" }),
		node("n6", func(n *api.Node) { n.Drain = &api.Notice{} }),
	), api.QueueSummary{Problems: []api.QueueProblem{{What: "job 9 can never start"}}}, nil)
	if want := (Room{CPUs: 5, Memory: 8 << 30, GPUs: 1}); front.Free != want || front.Models[0].Free != 1 {
		t.Errorf("%+v is free, want %+v", front.Free, want)
	}
	expectHTML(t, front, "1 node is down", "24 more out of service", "memory full", ">reserved<", ">drained<",
		`href="jobs/9"`)
	expectHTML(t, NewFront(clusterOf(), api.QueueSummary{}, nil), "All is well", "The queue is empty")
}

func TestAJobsPageKeepsTheStepThatFailed(t *testing.T) {
	var j report.Job
	for i := range 130 {
		j.Steps = append(j.Steps, report.Step{ID: fmt.Sprint(i), State: job.Completed, Usage: &report.Usage{}})
	}
	j.Steps[2].State = job.Failed
	j.Allocs = []report.NodeAlloc{{
		Node: "n1", CPUs: 2, Usage: &report.Usage{},
		Samples: []report.Sample{{At: 30, CPULoad: 1}, {At: 60, CPULoad: 2}},
	}}
	page := NewJob(clusterOf(), j, report.Why{Lines: []string{"It waits."}})
	page.Why.FullHref = "jobs/7?why=full"
	expectHTML(t, page, `id="step-2"`, `id="step-129"`, "without 30 others", `href="jobs/7?why=full"`,
		`points="0,100 0,50 50,50 50,0 100,0 100,100"`, "limit 2", ">1:00<")
}

func TestPagesOfASearchKeepItsFilters(t *testing.T) {
	query, _ := url.ParseQuery("q=a%26b&state=FAILED&since=2030-03-01&until=2030-03-01&zone=60&skip=50&account=")
	search, err := ParseSearch(query)
	got := fmt.Sprint(search.Text, search.States, search.Period.Since.UTC(), search.Period.Until.UTC(), search.From)
	if want := "a&b[FAILED] 2030-02-28 23:00:00 +0000 UTC 2030-03-01 23:00:00 +0000 UTC {50 0}"; got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	page := NewJobs(clusterOf(), query, api.FoundJobs{Next: &api.SearchPlace{BeforeRow: 7}}, "")
	if want := "jobs?before=7&q=a%26b&since=2030-03-01&state=FAILED&until=2030-03-01&zone=60"; page.Next != want {
		t.Errorf("the next page is %s, want %s", page.Next, want)
	}
}

func TestUsageCountsARunOnceAcrossMonths(t *testing.T) {
	query, _ := ParseUsage(nil, now)
	lines := []api.UsageLine{
		{User: "<u>", Month: "2030-02", Total: usage.Total{Runs: 2, CPUHours: 1500}},
		{User: "<u>", Month: "2030-03", Total: usage.Total{Runs: 1, CPUHours: 500}, Continued: 1},
	}
	for i := range maxLayers + 1 {
		lines = append(lines, api.UsageLine{User: fmt.Sprint(i), Month: "2029-04", Total: usage.Total{CPUHours: 1}})
	}
	budgets := []report.Budget{{Resource: "gpu_hours", Budget: 200, Used: 50, Promised: 50, Left: 100}}
	expectHTML(t, NewUsage(query, lines, budgets), "<b>2,006</b>", "2 jobs", "&lt;u&gt;: 1,500", "others: 2",
		"left of 200", `width="50%"`)
}
