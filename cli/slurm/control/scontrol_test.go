package control

import (
	"flag"
	"strings"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func startDaemon(t testing.TB) *slurmtest.Daemon {
	return slurmtest.Start(t, Scontrol(), Scancel())
}

func TestTranscript(t *testing.T) {
	startDaemon(t).CheckTranscript(t, "testdata/scontrol.txt", *update)
}

func TestUpdateJob(t *testing.T) {
	d := startDaemon(t)
	ten := api.JobFilter{Refs: slurmtest.Refs(t, "10")}
	for line, want := range map[string]api.JobUpdate{
		"JobId=10 Name=x timelimit=1:30": {Filter: ten, Name: new("x"), TimeLimit: new(2 * time.Minute)},
		"job 10 TimeLimit+=30 Requeue=0": {
			Filter: ten, AddTime: 30 * time.Minute, Requeue: new(job.RequeueNever),
		},
		"TimeLimit=UNLIMITED jobid=10 Comment=": {Filter: ten, TimeLimit: new(job.Unlimited), Comment: new("")},
		"JobId=10 NumCPUs=4 MinMemoryNode=1024": {
			Filter: ten, Shape: &job.Shape{CPUsPerTask: 4, MemPerNode: topology.GiB},
		},
		"JobId=10 ReservationName=r StdOut=other": {
			Filter: ten, Reservation: new("r"), Files: &job.Files{Stdout: "other"},
		},
	} {
		d.MustRun(t, "scontrol update "+line, "")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.Update), want)
	}
}

// A field that is added to an update needs a key, or a line here that says why it has none.
func TestEveryFieldOfAnUpdateHasAKey(t *testing.T) {
	// These are filled in after the keys have been read.
	isSet := map[string]bool{"Name": true, "Shape": true, "Files": true}
	values := []string{"1", "+1", "noon", "END", "singleton", "https://chat.example/"} // Each key accepts one of these.
	var change jobChange
	for _, key := range change.keys(slurmtest.Noon) {
		for _, value := range values {
			change = jobChange{}
			if err := key.Set(value); err != nil {
				continue
			}
			for name, field := range slurmtest.Fields(&change.update) {
				isSet[name] = isSet[name] || !field.IsZero()
			}
		}
	}
	for name := range slurmtest.Fields(&change.update) {
		if !isSet[name] && !strings.HasPrefix(name, "Filter.") {
			t.Errorf("no key of scontrol sets the update's %s", name)
		}
	}
}

func TestUpdatedFilesAreReadAsSbatchReadsThem(t *testing.T) {
	d := startDaemon(t)
	t.Setenv("HOME", "/home/100%")
	d.MustRun(t, "scontrol update JobId=10 StdOut=~/o", "")
	slurmtest.Equal(t, "updated", slurmtest.Last(t, d, api.Update).Files.Stdout, "/home/100%%/o")
	d.MustRefuse(t, "scontrol update JobId=10 StdIn=/x/a StdOut=/x/a", "is the input")
}

func TestAWrittenScriptReplacesOnlyAScript(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "in.txt", "data")
	slurmtest.WriteFile(t, "job.sh", "#!/bin/sh\n")
	d.Reply(string(api.Script), "#!/bin/sh\ntrue\n")
	d.MustRefuse(t, "scontrol write batch_script 7 in.txt", "is not a script")
	d.MustRun(t, "scontrol write batch_script 7 job.sh", "")
}

func TestRefusalsNameTheCause(t *testing.T) {
	d := startDaemon(t)
	d.MustRefuse(t, "scontrol create reservation start=9999-12-31 duration=2-0 user=a nodes=n1", "after the year 9999")
	d.MustRefuse(t, "scontrol update JobId= Name=held TimeLimit=1", "names no job")
}

func TestControlNodesAndJobs(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]api.NodeUpdate{
		"update NodeName=n1 State=DRAIN GPU=1 Reason=ecc": {
			Names: []string{"n1"}, Verb: api.DrainNode, Reason: "ecc", GPUs: []int{1},
		},
		"update state=resume node=n[1-2]": {Names: []string{"n1", "n2"}, Verb: api.ResumeNode},
		"delete NodeName=n4":              {Names: []string{"n4"}, Verb: api.DeleteNode},
	} {
		d.MustRun(t, "scontrol "+line, "")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.UpdateNodes), want)
	}
	d.MustRun(t, "scontrol", "hold 7\nrequeuehold 7,8_2 job=10\nquit\nhold 9\n")
	slurmtest.Equal(t, "verbs from the input", slurmtest.Last(t, d, api.Control),
		api.JobControl{Verb: api.RequeueHold, Filter: api.JobFilter{Refs: slurmtest.Refs(t, "7,8_2,10")}})
}

func TestReservationChanges(t *testing.T) {
	d := startDaemon(t)
	at := func(hours time.Duration) time.Time { return slurmtest.Noon.Add(hours * time.Hour) }
	for line, want := range map[string]api.ReservationChange{
		"create reservation start=14:00 duration=60 user=root flags=maint,ignore_jobs nodes=ALL partition=gpu": {
			Reservation: job.Reservation{
				Start: at(2), End: at(3), Nodes: []string{"g1"}, Users: []string{"root"}, Maintenance: true,
			},
			Partition:  "gpu",
			IgnoreJobs: true,
		},
		"create ReservationName=r StartTime=now EndTime=tomorrow NodeCnt=2 Groups=class": {
			Reservation: job.Reservation{Name: "r", Start: slurmtest.Noon, End: at(12), Groups: []string{"class"}},
			NodeCount:   2,
		},
		"update Reservation=course StartTime=15:00 Users+=bob Nodes=n[2-3]": {
			Reservation: job.Reservation{
				Name: "course", Start: at(3), End: at(5), Nodes: []string{"n2", "n3"}, Users: []string{"ada", "bob"},
			},
			Replace: true,
		},
		"update reservation ReservationName=course Duration=60": {
			Reservation: job.Reservation{
				Name: "course", Start: at(1), End: at(2), Nodes: []string{"n1"}, Users: []string{"ada"},
			},
			Replace: true,
		},
		"delete reservation course": {Reservation: job.Reservation{Name: "course"}, Delete: true},
	} {
		d.MustRun(t, "scontrol "+line, "")
		got := slurmtest.Last(t, d, api.Reserve)
		got.Reservation.Start = got.Reservation.Start.UTC()
		got.Reservation.End = got.Reservation.End.UTC()
		slurmtest.Equal(t, line, got, want)
	}
}

func TestPingNeedsALeaderThatAnswers(t *testing.T) {
	d := startDaemon(t)
	d.Reply(string(api.Jobs), api.Errorf(api.Unreachable, "no leader"))
	result := d.Run(t, "scontrol ping", "")
	slurmtest.Equal(t, "ping", []any{result.Status, result.Stdout},
		[]any{1, "Slurmctld(primary) at localhost is DOWN\n"})
}

func TestAHugeRangeOfGPUsIsRefused(t *testing.T) {
	line := "scontrol update NodeName=g1 State=DRAIN Reason=x GPU=0-999999"
	startDaemon(t).MustRefuse(t, line, "over the limit of 1023")
}

// The forms are those that Slurm 24.11 prints for such a cluster, but for the differences in docs/slurm.md.
func TestShardsDevicesAndLicencesAreListed(t *testing.T) {
	d := startDaemon(t)
	d.UseGresSample()
	d.CheckTranscript(t, "testdata/gres.txt", *update)
}

func TestReconfigureWarnsAScriptToo(t *testing.T) {
	d := startDaemon(t)
	d.Reply(string(api.Reload), []string{"- partitions.gpu", api.ReloadWarning + "job 8 could never start"})
	result := d.Run(t, "scontrol reconfigure", "")
	slurmtest.Equal(t, "errors", result.Stderr, "scontrol: warning: job 8 could never start\n")
}
