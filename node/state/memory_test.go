package state

import (
	"crypto/rand"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"skerry/internal/testheap"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/schema"
)

// submitSample applies an entry as it comes from the log. The job has a name, a script and a variable of its own.
func (r *rig) submitSample(i int) {
	const dir = "/home/ann/projects/survey/second-attempt"
	env := append(slices.Repeat([]string{"NAME=" + strings.Repeat("x", 55)}, 50), fmt.Sprint("SAMPLE=", i))
	submission := &Submission{
		Job: job.Job{
			User: job.User{UID: owner.UID, Name: owner.Name, Group: "staff", Home: "/home/ann", Shell: "/bin/bash"},
			Request: job.Request{
				Name: fmt.Sprint("sample-", i), Batch: true, WorkDir: dir, SubmitDir: dir, Command: dir + "/run.sh",
				SharedShape: &job.Shape{CPUsPerTask: 1 + i%7},
			},
		},
		Program: &job.Program{Script: fmt.Sprint("#!/bin/sh\n./analyse ", i), Env: job.JoinEnviron(env)},
	}
	entry, err := Decode(wire.Marshal(Entry{Call: rand.Text(), Submitted: submission}))
	if err != nil {
		r.t.Fatal(err)
	}
	if answer := r.applyEntry(*entry); answer.Error != nil {
		r.t.Fatal(answer.Error)
	}
}

// A hundred bytes more for each job cost the leader of a full queue 12 MB.
func TestAWaitingJobTakesLittleMemory(t *testing.T) {
	const (
		jobs = 3000
		// The runtime rounds an allocation up: a record of over 1,144 bytes would take 1,280.
		mostForRecord = 1144
		mostInAll     = 1800
		// A snapshot is written while the collector has little room to spare.
		mostForSnapshot = 1800
	)
	if size := reflect.TypeFor[job.Job]().Size(); size > mostForRecord {
		t.Errorf("a job.Job has %d bytes; put the fields that few jobs use behind a pointer", size)
	}
	r := newRig(t)
	before := testheap.Live()
	for i := range jobs {
		r.submitSample(i)
	}
	perJob := (testheap.Live() - before) / jobs
	forSnapshot := testheap.AllocatedBy(func() {
		if err := r.Snapshot()(io.Discard); err != nil {
			t.Fatal(err)
		}
	}) / jobs
	runtime.KeepAlive(r)
	t.Logf("a job takes %d bytes, and a snapshot allocates %d for it", perJob, forSnapshot)
	if perJob > mostInAll || forSnapshot > mostForSnapshot {
		t.Errorf("that is over %d or %d", mostInAll, mostForSnapshot)
	}
}

func TestAFirstSingletonWaitsForTheEarlierJobsOfItsName(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit()
	r.submit()
	r.runToEnd("2", 0)
	r.startJob("3", "n1")
	if r.users[owner.UID].singletons != nil {
		t.Error("the jobs are grouped by name, though none has asked for that")
	}
	r.submit("after=singleton")
	r.runToEnd("1", 0)
	r.requireJobs("1 COMPLETED, 2 COMPLETED, 3 RUNNING, 4 WAITS")
	r.reportEvents("3", scriptExited(0), runEnded("", ""))
	r.requireJobs("1 COMPLETED, 2 COMPLETED, 3 COMPLETED, 4 READY")
}

func TestTheLatestAnswersAreRememberedWhole(t *testing.T) {
	const forgotten = 10
	answerTo := func(call int) Answer {
		if call%1000 == 0 {
			return Answer{Job: job.ID(call), Step: 1, Changed: schema.Changed{Count: call}}
		}
		return Answer{Job: job.ID(call)}
	}
	s := New()
	for call := range maxAnswers + forgotten {
		s.answers.remember(fmt.Sprint(call), answerTo(call))
	}
	for _, call := range []int{0, forgotten - 1, forgotten, 1000, maxAnswers, maxAnswers + forgotten - 1} {
		answer, found := s.Answered(fmt.Sprint(call))
		if found != (call >= forgotten) || found && !reflect.DeepEqual(answer, answerTo(call)) {
			t.Errorf("call %d: %+v, %v", call, answer, found)
		}
	}
}
