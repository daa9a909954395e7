package web

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/topology"
)

//go:embed assets
var assets embed.FS

func parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": job.Printable, "path": url.PathEscape, "hosts": topology.Compress,
		"bytes":  func(n int64) job.Bytes { return job.Bytes(n) },
		"length": length, "counted": job.Counted,
		"percent": func(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) },
		"moment": func(t time.Time) string {
			if t.IsZero() {
				return ""
			}
			return t.Local().Format("2 Jan 15:04")
		},
		// shade is 0 for an idle node and 4 only for a full one.
		"shade": func(g report.Gauge) int64 {
			if g.Used == 0 || g.Total == 0 {
				return 0
			}
			return 1 + 3*min(g.Used, g.Total)/g.Total
		},
	}).ParseFS(assets, "assets/*.html"))
}

func length(seconds float64) string { return job.FormatSeconds(int64(seconds)) }

// A page lists this many running jobs, and as many waiting ones or steps.
const maxRows = 100

type clusterPage struct {
	report.Status
	Self             string
	CPUs, Memory     report.Gauge
	GPUs             report.Gauge
	Running, Waiting int
	Islands          []island
	FreeGPUs         []freeGPUs
	Jobs             []report.Job
	Unlisted         int
	Timeline         timeline
}

type island struct {
	Name  string
	Nodes []report.Node
}

type freeGPUs struct {
	Model string
	Count int64
	Nodes []string
}

func newClusterPage(o api.Overview) clusterPage {
	p := clusterPage{Status: report.NewStatus(o), Self: o.Members.Self}
	if o.View == nil {
		return p
	}
	for _, n := range p.Nodes {
		p.addNode(n)
	}
	slices.SortFunc(p.Islands, func(a, b island) int { return cmp.Compare(a.Name, b.Name) })
	for _, q := range p.Queue {
		p.Running, p.Waiting = p.Running+q.Running, p.Waiting+q.Waiting
	}
	var running, waiting []*job.Job
	for _, j := range o.Jobs {
		if j.State == job.Pending {
			waiting = append(waiting, j)
		} else {
			running = append(running, j)
		}
	}
	slices.SortStableFunc(running, func(a, b *job.Job) int { return topology.CompareNames(a.Label(), b.Label()) })
	slices.SortStableFunc(waiting, func(a, b *job.Job) int { return cmp.Compare(b.Wait.Priority, a.Wait.Priority) })
	owner := func(j *job.Job) uint32 { return j.User.UID }
	for _, j := range slices.Concat(byTurns(running, maxRows, owner), byTurns(waiting, maxRows, owner)) {
		p.Jobs = append(p.Jobs, report.NewJob(j, o.View.Now, nil))
	}
	p.Unlisted, p.Timeline = len(o.Jobs)-len(p.Jobs), newTimeline(p.Jobs, o.View.Now)
	return p
}

func (p *clusterPage) addNode(n report.Node) {
	p.CPUs, p.Memory, p.GPUs = p.CPUs.Plus(n.CPUs), p.Memory.Plus(n.Memory), p.GPUs.Plus(n.GPUs)
	i := slices.IndexFunc(p.Islands, func(i island) bool { return i.Name == n.Island })
	if i < 0 {
		i = len(p.Islands)
		p.Islands = append(p.Islands, island{Name: n.Island})
	}
	p.Islands[i].Nodes = append(p.Islands[i].Nodes, n)

	free := n.GPUs.Total - n.GPUs.Used
	model := strings.Join(n.GPUModels, " or ")
	if free == 0 || n.State != "idle" && n.State != "mixed" {
		return
	}
	i = slices.IndexFunc(p.FreeGPUs, func(f freeGPUs) bool { return f.Model == model })
	if i < 0 {
		i = len(p.FreeGPUs)
		p.FreeGPUs = append(p.FreeGPUs, freeGPUs{Model: model})
	}
	f := &p.FreeGPUs[i]
	f.Count, f.Nodes = f.Count+free, append(f.Nodes, n.Name)
}

type jobPage struct {
	foundJob
	Steps    []report.Step
	Unlisted int
	Plots    []plot
}

func newJobPage(found foundJob) jobPage {
	p := jobPage{foundJob: found}
	if j := found.Job; j != nil {
		p.Unlisted = max(0, len(j.Steps)-maxRows)
		p.Steps, p.Plots = j.Steps[p.Unlisted:], plotsOf(j)
	}
	return p
}
