package slurm

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

func refs(t *testing.T, text string) []job.Ref {
	t.Helper()
	parsed, err := job.ParseRefs(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCancel(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]api.Cancellation{
		"scancel 7 8_[2-3] --signal USR2": {Filter: api.JobFilter{Refs: refs(t, "7,8_[2-3]")}, Signal: int(syscall.SIGUSR2)},
		"scancel -s KILL 7":               {Filter: api.JobFilter{Refs: refs(t, "7")}},
		"scancel -s 9 7.0":                {Filter: api.JobFilter{Refs: refs(t, "7.0")}, Signal: 9},
		"scancel --me -t PD":              {Filter: api.JobFilter{UIDs: []uint32{1000}, States: []job.State{job.Pending}}},
		"scancel -q normal -u bob":        {Filter: api.JobFilter{Users: []string{"bob"}, Refs: refs(t, "8_[2-4]")}},
		"scancel -i 7 10":                 {Filter: api.JobFilter{Refs: refs(t, "10")}},
	} {
		d.mustRun(t, line, "n\ny\n")
		same(t, line, last(t, d, api.Cancel), want)
	}
}

// A filter that is empty by accident, as from an unset variable, must not mean every job.
func TestCancelNeverWidens(t *testing.T) {
	d := startDaemon(t)
	d.reply(string(api.Cancel), api.Errorf(api.Invalid, "the call was made"))
	for line, status := range map[string]int{
		"scancel": 1, "scancel ''": 1, "scancel -u ''": 1, "scancel -s TERM": 1, "scancel -q other": 0, "scancel -i --me": 0,
		"scancel --me -p ''": 1, "scancel -t PD -u ''": 1, "scancel --me ''": 1, "scancel --me -w ''": 1,
	} {
		o := d.run(t, line, "")
		same(t, line, []any{o.status, len(d.requests) > 0 && d.requests[len(d.requests)-1].Op == string(api.Cancel)}, []any{status, false})
	}
}

func TestCancelFailsOnlyForJobsThatExist(t *testing.T) {
	d := startDaemon(t)
	for code, status := range map[api.Code]int{api.UnknownJob: 0, api.Denied: 1} {
		d.reply(string(api.Cancel), api.Changed{Failures: []*api.Error{{Code: code, Message: "no"}}})
		same(t, string(code), d.run(t, "scancel 7", "").status, status)
	}
}

func TestUpdateJob(t *testing.T) {
	d := startDaemon(t)
	ten := api.JobFilter{Refs: refs(t, "10")}
	for line, want := range map[string]api.JobUpdate{
		"JobId=10 Name=x timelimit=1:30":          {Filter: ten, Name: new("x"), TimeLimit: new(2 * time.Minute)},
		"job 10 TimeLimit+=30 Requeue=0":          {Filter: ten, AddTime: 30 * time.Minute, Requeue: new(job.RequeueNever)},
		"TimeLimit=UNLIMITED jobid=10 Comment=":   {Filter: ten, TimeLimit: new(job.Unlimited), Comment: new("")},
		"JobId=10 NumCPUs=4 MinMemoryNode=1024":   {Filter: ten, Shape: &job.Shape{CPUsPerTask: 4, MemPerNode: topology.GiB}},
		"JobId=10 ReservationName=r StdOut=other": {Filter: ten, Reservation: new("r"), Files: &job.Files{Stdout: "other"}},
	} {
		d.mustRun(t, "scontrol update "+line, "")
		same(t, line, last(t, d, api.Update), want)
	}
}

func TestControlNodesAndJobs(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]api.NodeUpdate{
		"update NodeName=n1 State=DRAIN GPU=1 Reason=ecc": {Names: []string{"n1"}, Verb: api.DrainNode, Reason: "ecc", GPUs: []int{1}},
		"update state=resume node=n[1-2]":                 {Names: []string{"n1", "n2"}, Verb: api.ResumeNode},
		"delete NodeName=n4":                              {Names: []string{"n4"}, Verb: api.DeleteNode},
	} {
		d.mustRun(t, "scontrol "+line, "")
		same(t, line, last(t, d, api.UpdateNodes), want)
	}
	d.mustRun(t, "scontrol", "hold 7\nrequeuehold 7,8_2 job=10\nquit\nhold 9\n")
	same(t, "verbs from the input", last(t, d, api.Control), api.JobControl{Verb: api.RequeueHold, Filter: api.JobFilter{Refs: refs(t, "7,8_2,10")}})
}

func TestReservationChanges(t *testing.T) {
	d := startDaemon(t)
	at := func(hours time.Duration) time.Time { return noon.Add(hours * time.Hour) }
	for line, want := range map[string]api.ReservationChange{
		"create reservation start=14:00 duration=60 user=root flags=maint,ignore_jobs nodes=ALL partition=gpu": {
			Reservation: job.Reservation{Start: at(2), End: at(3), Nodes: []string{"g1"}, Users: []string{"root"}, Maintenance: true}, Partition: "gpu", IgnoreJobs: true,
		},
		"create ReservationName=r StartTime=now EndTime=tomorrow NodeCnt=2 Groups=class": {
			Reservation: job.Reservation{Name: "r", Start: noon, End: at(12), Groups: []string{"class"}}, NodeCount: 2,
		},
		"update Reservation=course StartTime=15:00 Users+=bob Nodes=n[2-3]": {
			Reservation: job.Reservation{Name: "course", Start: at(3), End: at(5), Nodes: []string{"n2", "n3"}, Users: []string{"ada", "bob"}}, Replace: true,
		},
		"update reservation ReservationName=course Duration=60": {
			Reservation: job.Reservation{Name: "course", Start: at(1), End: at(2), Nodes: []string{"n1"}, Users: []string{"ada"}}, Replace: true,
		},
		"delete reservation course": {Reservation: job.Reservation{Name: "course"}, Delete: true},
	} {
		d.mustRun(t, "scontrol "+line, "")
		got := last(t, d, api.Reserve)
		got.Reservation.Start, got.Reservation.End = got.Reservation.Start.UTC(), got.Reservation.End.UTC()
		same(t, line, got, want)
	}
}

func TestSomeoneElsesArrayIsRefusedInAFewLines(t *testing.T) {
	d := startDaemon(t)
	denials := slices.Repeat([]*api.Error{api.Errorf(api.Denied, "not yours")}, 50)
	d.reply(string(api.Cancel), api.Changed{Failures: append(denials, api.Errorf(api.Invalid, "another cause"))})
	o := d.run(t, "scancel 8", "")
	same(t, "status", o.status, 1)
	same(t, "errors", o.stderr.String(), strings.Repeat("scancel: error: not yours\n", 3)+
		"scancel: error: another cause\nscancel: error: Access/permission denied for further jobs too\n")
}
