package state

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"skerry/job"
)

// sweepJob is one of many jobs with one script, one list of nodes to avoid, and nearly one environment of 20 kB.
func sweepJob(i int) *Submission {
	var env []string
	for v := range 200 {
		env = append(env, fmt.Sprintf("V%d=%s", v, strings.Repeat("x", v)))
	}
	env[70] = fmt.Sprint("SAMPLE=", i)
	j := job.Job{User: job.User{UID: 1}, Request: job.Request{Batch: true}}
	j.Request.EditShape().Exclude = slices.Repeat([]string{"node"}, 1000)
	return &Submission{Job: j, Program: &job.Program{Script: strings.Repeat("#", 1<<20), Env: job.JoinEnviron(env)}}
}

func TestWhatJobsShareIsCountedOnceAndUntilTheLastHasLeft(t *testing.T) {
	const jobs = 100
	s := newRig(t).State
	var ids []job.ID
	var first QueueSize
	for i := range jobs {
		ids = append(ids, s.submit(sweepJob(i)))
		if i == 0 {
			first, _ = s.Queued(1)
		}
	}
	own, all := s.Queued(1)
	perJob := (own.Bytes - first.Bytes) / (jobs - 1)
	if own != all || own.Jobs != jobs || first.Bytes < 1<<20 || perJob > 1500 {
		t.Fatalf("the first job takes %+v, and all take %+v of %+v", first, own, all)
	}
	if other, _ := s.Queued(2); other != (QueueSize{}) || len(s.PendingOf(1)) != jobs {
		t.Errorf("another user has %+v, and the owner has %d waiting jobs", other, len(s.PendingOf(1)))
	}
	if more := s.ProgramBytes(1, sweepJob(jobs).Program); more > 1500 {
		t.Errorf("one more would take %d bytes", more)
	}

	var snapshot bytes.Buffer
	if err := s.Snapshot()(&snapshot); err != nil {
		t.Fatal(err)
	}
	restored, err := Restore(&snapshot)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := restored.Queued(1); again != own {
		t.Errorf("a snapshot of %+v comes back as %+v", own, again)
	}

	for _, id := range ids {
		s.stop(s.Job(id), &job.Cause{Kind: job.ByDeadline})
	}
	if left, _ := s.Queued(1); left != (QueueSize{}) || s.EndedBytes()[1] < own.Bytes {
		t.Errorf("after their end, the jobs count as %+v queued and %v ended", left, s.EndedBytes())
	}
	owner := s.users[1]
	s.forget(ids)
	if owner.bytes != [jobClasses]int{} || len(owner.texts)+len(owner.lists)+len(s.scripts)+len(s.users) > 0 {
		t.Errorf("the forgotten jobs leave %v bytes and %d texts", owner.bytes, len(owner.texts))
	}
}
