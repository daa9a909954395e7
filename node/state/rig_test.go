package state

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
	"skerry/topology"
)

// rig is a state with the nodes n1 and n2, of 8 CPUs each. Its methods apply the entries that a leader would propose.
type rig struct {
	*State
	t       testing.TB
	now     time.Time
	nextCPU int
	format  int // This is the format that its entries are given.
}

var (
	owner    = Caller{UID: 1000, Name: "ann"}
	stranger = Caller{UID: 1001, Name: "bob"}
	admin    = Caller{Name: "root", Admin: true}
)

func newRig(t testing.TB) *rig {
	r := &rig{State: New(), t: t, format: schema.Format, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.applyEntry(Entry{Began: &Began{Epoch: 1, Settings: &config.Default().Settings}})
	r.joinNode("n1", "disk")
	r.joinNode("n2", "disk")
	r.applyEntry(Entry{Upgraded: schema.Format})
	return r
}

// applyEntry stamps an entry a second after the one before, and applies it.
func (r *rig) applyEntry(e Entry) Answer {
	r.now = r.now.Add(time.Second)
	e.Format = r.format
	e.At = r.now
	return r.Apply(&e).Answer
}

// joinNode registers a node whose journal has these runs. A journal of another name means that the old one was lost.
func (r *rig) joinNode(name, journal string, runs ...job.Run) {
	m := topology.Machine{Memory: 64 * topology.GiB}
	for i := range 8 {
		m.Cores = append(m.Cores, topology.Core{Threads: []int{i}})
	}
	joined := Joined{Name: name, Journal: journal, Machine: m, Format: schema.Format, Holds: runs}
	r.applyEntry(Entry{NodeJoined: &joined})
}

// submit takes words such as "array=1-3", "after=afterok:1" and "requeue=never".
func (r *rig) submit(words ...string) {
	j := job.Job{User: job.User{UID: owner.UID, Name: owner.Name}, Request: job.Request{Batch: true}}
	for _, word := range words {
		var err error
		key, value, _ := strings.Cut(word, "=")
		switch key {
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
	r.applyEntry(Entry{Submitted: &Submission{Job: j, Program: &job.Program{Script: "#!/bin/sh"}}})
}

func (r *rig) ref(text string) job.Ref {
	ref, err := job.ParseRef(text)
	if err != nil {
		r.t.Fatal(err)
	}
	return ref
}

func (r *rig) filter(ref string) schema.JobFilter {
	return schema.JobFilter{Refs: []job.Ref{r.ref(ref)}}
}

// startJob gives a job one CPU on each of the nodes.
func (r *rig) startJob(ref string, nodes ...string) {
	j := r.Select(r.ref(ref))[0]
	start := sched.Start{Job: j.ID}
	if j.Array != nil {
		start.Index = &j.Array.Index
	}
	for _, node := range nodes {
		alloc := job.NodeAlloc{Node: node, CPUs: []int{r.nextCPU % 8}, Memory: topology.GiB}
		start.Allocation = append(start.Allocation, alloc)
	}
	r.nextCPU++
	r.applyEntry(Entry{Planned: &Plan{Edits: r.Edits, Starts: []sched.Start{start}}})
}

// reportEvents has n1 report events about the current run of a job.
func (r *rig) reportEvents(ref string, events ...contract.Event) {
	for i := range events {
		events[i].Run = r.Select(r.ref(ref))[0].Run()
	}
	r.applyEntry(Entry{Reported: &NodeEvents{Node: "n1", Events: events}})
}

func scriptEnded(result job.StepResult) contract.Event {
	return contract.Event{StepEnded: &contract.StepEnd{Step: job.BatchStep, Result: result}}
}

func scriptExited(code int) contract.Event {
	return scriptEnded(job.StepResult{Exit: job.Exit{Code: code}, Elapsed: time.Second})
}

// runEnded is the last event of a run on a node. An empty kind means that there is no cause.
func runEnded(kind job.CauseKind, node string) contract.Event {
	if kind == "" {
		return contract.Event{Ended: &contract.RunResult{}}
	}
	return contract.Event{Ended: &contract.RunResult{Cause: &job.Cause{Kind: kind, Node: node}}}
}

// runToEnd starts a job on n1, and has its script exit with the code.
func (r *rig) runToEnd(ref string, code int) {
	r.startJob(ref, "n1")
	r.reportEvents(ref, scriptExited(code), runEnded("", ""))
}

// requireJobs checks the state of every job, sorted by id. A pending one is shown as HELD, as WAITS if its
// dependency is not met, or else as READY.
func (r *rig) requireJobs(want string) {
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
