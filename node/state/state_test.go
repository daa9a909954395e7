package state

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

// rig is a state with the nodes n1 and n2, of 8 CPUs each.
type rig struct {
	*State
	t       *testing.T
	now     time.Time
	nextCPU int
	format  int // Of its entries.
}

var (
	owner    = Caller{UID: 1000, Name: "ann"}
	stranger = Caller{UID: 1001, Name: "bob"}
	admin    = Caller{Name: "root", Admin: true}
)

func newRig(t *testing.T) *rig {
	r := &rig{State: New(), t: t, format: api.Format, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.do(Entry{Began: &Began{Epoch: 1, Settings: &config.Default().Settings}})
	r.joins("n1", "disk")
	r.joins("n2", "disk")
	r.do(Entry{Upgraded: api.Format})
	return r
}

func (r *rig) do(e Entry) Answer {
	r.now = r.now.Add(time.Second)
	e.Format = r.format
	e.At = r.now
	return r.Apply(&e).Answer
}

func (r *rig) joins(name, journal string, holds ...job.Run) {
	m := topology.Machine{Memory: 64 * topology.GiB}
	for i := range 8 {
		m.Cores = append(m.Cores, topology.Core{Threads: []int{i}})
	}
	r.do(Entry{NodeJoined: &Joined{Name: name, Journal: journal, Machine: m, Format: api.Format, Holds: holds}})
}

// submit takes words such as "array=1-3", "after=afterok:1" and "requeue=never".
func (r *rig) submit(words ...string) {
	j := job.Job{User: job.User{UID: owner.UID, Name: owner.Name}, Request: job.Request{Batch: true}}
	for _, word := range words {
		var err error
		switch key, value, _ := strings.Cut(word, "="); key {
		case "array":
			j.Array, err = job.ParseArray(value)
		case "after":
			j.Request.Dependency, err = job.ParseDependency(value)
		case "requeue":
			j.Request.Requeue = job.Requeue(value)
		}
		if err != nil {
			r.t.Fatal(err)
		}
	}
	r.do(Entry{Submitted: &Submission{Job: j, Program: &job.Program{Script: "#!/bin/sh"}}})
}

func (r *rig) ref(text string) job.Ref {
	ref, err := job.ParseRef(text)
	if err != nil {
		r.t.Fatal(err)
	}
	return ref
}

func (r *rig) filter(ref string) api.JobFilter { return api.JobFilter{Refs: []job.Ref{r.ref(ref)}} }

func (r *rig) starts(ref string, nodes ...string) {
	j := r.Select(r.ref(ref))[0]
	start := sched.Start{Job: j.ID}
	if j.Array != nil {
		start.Index = &j.Array.Index
	}
	for _, node := range nodes {
		start.Allocation = append(start.Allocation, job.NodeAlloc{Node: node, CPUs: []int{r.nextCPU % 8}, Memory: topology.GiB})
	}
	r.nextCPU++
	r.do(Entry{Planned: &Plan{Edits: r.Edits, Starts: []sched.Start{start}}})
}

func (r *rig) says(ref string, events ...contract.Event) {
	for i := range events {
		events[i].Run = r.Select(r.ref(ref))[0].Run()
	}
	r.do(Entry{Reported: &NodeEvents{Node: "n1", Events: events}})
}

func exited(code int) contract.Event {
	return contract.Event{StepEnded: &contract.StepEnd{Step: job.BatchStep, Result: job.StepResult{Exit: job.Exit{Code: code}, Elapsed: time.Second}}}
}

func over(kind job.CauseKind, node string) contract.Event {
	if kind == "" {
		return contract.Event{Ended: &contract.RunResult{}}
	}
	return contract.Event{Ended: &contract.RunResult{Cause: &job.Cause{Kind: kind, Node: node}}}
}

func (r *rig) runs(ref string, code int) {
	r.starts(ref, "n1")
	r.says(ref, exited(code), over("", ""))
}

// has compares every job, in the order of their ids. A waiting one shows its dependency, or READY.
func (r *rig) has(want string) {
	r.t.Helper()
	var got []string
	for id := range r.LastJob + 1 {
		switch j := r.Job(id); {
		case j == nil:
		case j.State != job.Pending:
			got = append(got, fmt.Sprint(j.Label(), " ", j.State))
		case j.Hold != "":
			got = append(got, j.Label()+" HELD")
		case j.Request.Dependency.Verdict() == job.Met:
			got = append(got, j.Label()+" READY")
		default:
			got = append(got, j.Label()+" WAITS")
		}
	}
	if strings.Join(got, ", ") != want {
		r.t.Fatalf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestARepeatedCallChangesNothing(t *testing.T) {
	r := newRig(t)
	e := Entry{Call: "a", Submitted: &Submission{}}
	if first, second := r.do(e), r.do(e); first.Job != 1 || second.Job != 1 {
		t.Errorf("the answers were %v and %v", first, second)
	}
	r.has("1 READY")
}

func TestNothingIsBookedTwice(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit()
	r.starts("1", "n1")
	r.nextCPU = 0
	r.starts("2", "n1")
	r.has("1 RUNNING, 2 READY")
}

func TestOneFailureCancelsAChain(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("after=afterok:1")
	r.submit("after=afterok:2")
	r.submit("after=afternotok:3")
	r.submit("after=afterok:1?afterany:2")
	r.runs("1", 3)
	r.has("1 FAILED, 2 CANCELLED, 3 CANCELLED, 4 READY, 5 READY")
}

func TestAftercorrPairsElementsAlsoForgottenOnes(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-4")
	r.runs("1_1", 0)
	r.runs("1_2", 1)
	r.do(Entry{Forgotten: []job.ID{2, 3}})
	r.submit("array=1-5", "after=aftercorr:1")
	r.has("1_[3-4] READY, 4_[3-5] WAITS, 4_1 READY, 4_2 CANCELLED")
	r.runs("1_3", 0)
	r.runs("1_4", 0)
	// Element 5 has no counterpart, so it goes by the whole array, which has failed.
	r.has("1_4 COMPLETED, 4_[5] CANCELLED, 4_1 READY, 4_2 CANCELLED, 1_3 COMPLETED, 4_3 READY, 4_4 READY")
}

func TestSingletonsGoInTurn(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-2")
	r.submit("after=singleton")
	r.submit("after=singleton")
	r.runs("1_1", 0)
	r.has("1_[2] READY, 2 WAITS, 3 WAITS, 1_1 COMPLETED")
	r.runs("1_2", 0)
	r.has("1_2 COMPLETED, 2 READY, 3 WAITS, 1_1 COMPLETED")
}

func TestPartsOfAnArrayAreCancelledAndHeld(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-100000")
	r.do(Entry{By: owner, Cancelled: new(r.filter("1_[3-99999]"))})
	r.do(Entry{By: owner, Controlled: &api.JobControl{Filter: r.filter("1_2"), Verb: api.Hold}})
	r.has("1_[1,100000] READY, 1_[3-99999] CANCELLED, 1_2 HELD")
}

func TestOnlyOwnersAndAdminsChangeAJob(t *testing.T) {
	r := newRig(t)
	r.submit()
	if a := r.do(Entry{By: stranger, Cancelled: new(r.filter("1"))}); len(a.Changed.Failures) != 1 || a.Changed.Failures[0].Code != api.Denied {
		t.Errorf("got %+v", a)
	}
	r.do(Entry{By: stranger, Cancelled: &api.JobFilter{}})
	r.do(Entry{By: admin, Controlled: &api.JobControl{Filter: r.filter("1"), Verb: api.Hold}})
	r.do(Entry{By: owner, Controlled: &api.JobControl{Filter: r.filter("1"), Verb: api.Unhold}})
	r.has("1 HELD")
}

func TestSilenceIsNotDeath(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("requeue=leased")
	r.starts("1", "n1")
	r.starts("2", "n1")
	r.do(Entry{NodeLost: "n1"})
	r.has("1 NODE_FAIL, 2 READY")
	if len(r.Booked()) != 1 {
		t.Fatal("the silent node's share must stay booked")
	}
	r.joins("n1", "disk")
	r.says("1", exited(3), over("", ""))
	r.has("1 FAILED, 2 READY")
	if len(r.Booked()) != 0 || r.Job(1).Exit.Code != 3 {
		t.Fatalf("the late report gave %+v", r.Job(1))
	}
}

func TestARerunWaitsForEveryNode(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("requeue=never")
	r.starts("1", "n1", "n2")
	r.starts("2", "n2")
	r.joins("n2", "new disk")
	r.has("1 COMPLETING, 2 NODE_FAIL")
	r.says("1", over(job.ByNodeLoss, "n2"))
	r.has("1 READY, 2 NODE_FAIL")
}

func TestLaunchesThatKeepFailingDrainTheNode(t *testing.T) {
	r := newRig(t)
	r.submit("requeue=never")
	for range maxFaults {
		if r.Node("n1").Drain != nil {
			t.Fatal("drained too soon")
		}
		r.starts("1", "n1")
		r.says("1", over(job.ByNodeFault, "n1"))
	}
	r.joins("n1", "disk")
	r.has("1 READY")
	if r.Node("n1").Drain == nil {
		t.Error("not drained")
	}
}

func TestRecoverySkipsIDsAndHoldsWhatMayHaveRun(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.do(Entry{Began: &Began{Epoch: 2}})
	r.joins("n1", "disk", job.Run{Job: 1})
	r.submit()
	r.has("1 HELD, 100002 READY")
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, errEntry := Decode(wire.Marshal(Entry{Format: api.Format + 1}))
	r := newRig(t)
	r.Format = api.Format + 1
	var snapshot bytes.Buffer
	if err := r.Snapshot()(&snapshot); err != nil {
		t.Fatal(err)
	}
	_, errSnapshot := Restore(&snapshot)
	for _, err := range []error{errEntry, errSnapshot} {
		if err == nil || !strings.Contains(err.Error(), "upgrade skerry") {
			t.Errorf("got %v", err)
		}
	}
}
