package notify

import (
	"strings"
	"testing"
	"time"

	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/report"
	"skerry/node/state"
)

// watchRig shows a problemWatch the problems of some nodes, and keeps what it decides in an outbox.
type watchRig struct {
	t      *testing.T
	watch  problemWatch
	outbox state.Outbox
	now    time.Time
	seen   int // So many of the outbox's notices have been checked.
}

func (r *watchRig) show(span time.Duration, nodes ...api.Node) {
	view := &api.ClusterView{Settings: config.Default().Settings, Nodes: nodes}
	status := report.NewStatus(api.Overview{View: view})
	for end := r.now.Add(span); r.now.Before(end); r.now = r.now.Add(checkEvery) {
		update := r.watch.look(&status, r.outbox.Told, r.now)
		r.outbox.Update(update, r.now)
		r.outbox.Update(update, r.now) // An entry whose fate is unknown is proposed again.
	}
}

func (r *watchRig) requireNews(phrases ...string) {
	r.t.Helper()
	news := r.outbox.Queue(state.QueueID{Posts: true, Problems: true}).Waiting[r.seen:]
	r.seen += len(news)
	if len(news) != len(phrases) {
		r.t.Fatalf("there are %d new notices, want %q", len(news), phrases)
	}
	for i, notice := range news {
		if !strings.Contains(strings.Join(strings.Fields(notice.Problem), " "), phrases[i]) {
			r.t.Errorf("%q lacks %q", notice.Problem, phrases[i])
		}
	}
}

func TestEachNewProblemIsToldOnce(t *testing.T) {
	r := &watchRig{t: t, now: time.Now()}
	sick := func(name, why string) api.Node { return api.Node{Name: name, Sick: &api.Notice{Reason: why}} }
	healthy := api.Node{Name: "n1"}

	r.show(tellAfter/2, sick("n1", "too hot"))
	r.show(time.Minute, healthy, api.Node{Name: "desk", Workstation: true, Silent: true})
	r.requireNews()

	r.show(time.Minute, sick("n1", "too hot"))
	r.requireNews("n1: sick: too hot")
	r.show(time.Minute, sick("n1", "hotter still"))
	r.watch = problemWatch{} // Another node leads, and has not heard from n1 yet.
	r.show(forgetAfter/2, healthy)
	r.show(time.Minute, sick("n1", "too hot"), sick("n2", "too hot"))
	r.requireNews("n2: sick: too hot")

	r.show(2*forgetAfter, healthy)
	r.show(time.Minute, sick("n1", "too hot"))
	r.requireNews("n1: sick")

	r.show(time.Minute, api.Node{Name: "n1", OffGPUs: []int{0}})
	r.show(time.Minute, api.Node{Name: "n1", OffGPUs: []int{0, 1}})
	r.requireNews("GPU 0 is out", "NodeName=n1 State=RESUME GPU=1")
}

func TestAWorkstationsLastingProblemIsNotToldEachMorning(t *testing.T) {
	r := &watchRig{t: t, now: time.Now()}
	on := api.Node{Name: "desk", Workstation: true, OffGPUs: []int{0}}
	off := on
	off.Silent = true
	off.PathFault = &api.PathFault{Path: "/data"}
	sick := api.Node{Name: "n1", Sick: &api.Notice{Reason: "too hot"}}

	r.show(time.Minute, on, sick)
	r.requireNews("desk: GPU 0", "n1: sick")
	r.watch = problemWatch{} // Another node leads.
	r.show(2*forgetAfter, off, api.Node{Name: "n1"})
	r.show(time.Minute, on, sick)
	r.requireNews("n1: sick")
}
