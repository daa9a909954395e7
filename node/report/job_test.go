package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

func noon() time.Time { return time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC) }

// completedJob ran for an hour of its two on 4 CPUs and 8G, and used half of the CPUs and 2G.
func completedJob() *job.Job {
	used := job.Usage{UserCPU: 2 * time.Hour, PeakMemory: 2 * topology.GiB}
	end := noon().Add(time.Hour)
	return &job.Job{
		ID: 7, User: job.User{Name: "ann"}, State: job.Completed,
		Submitted: noon(), Started: noon(), Ended: end, TimeLimit: 2 * time.Hour,
		Request: job.Request{
			Name: "fit", Batch: true, WorkDir: "/secret/dir", Command: "/secret/run.sh", SubmitLine: "sbatch secret",
		},
		Allocation: job.Allocation{{
			Node: "n1", Tasks: 1, CPUs: []int{0, 1, 2, 3}, Memory: 8 * topology.GiB, Released: true, Usage: used,
		}},
		Steps: []*job.Step{{
			Name: "fit", Command: []string{"fit", "--token=secret"}, State: job.Completed, Started: noon(), Ended: end,
			Allocs: []job.StepAlloc{{
				Node: "n1", Ranks: []int{0}, CPUs: []int{0, 1, 2, 3}, Result: &job.StepResult{Usage: used},
			}},
		}},
	}
}

func killForMemory(j *job.Job, c job.Cause) {
	c.Kind = job.ByMemory
	c.Node = "n1"
	c.Peak = c.Limit
	j.State = job.OutOfMemory
	j.Cause = &c
	j.Steps[0].State = job.OutOfMemory
	j.Steps[0].Cause = &c
}

func TestAdviceFollowsHowTheJobEnded(t *testing.T) {
	whole := job.Cause{Limit: 8 * topology.GiB}
	for name, c := range map[string]struct {
		change func(*job.Job)
		want   string
	}{
		"completed": {func(*job.Job) {}, "--mem=2600M --time=1:15:00"},
		"by the CPU": {func(j *job.Job) {
			j.Request.EditShape().MemPerCPU = 2 * topology.GiB
		}, "--mem-per-cpu=700M --time=1:15:00"},
		"failed": {func(j *job.Job) { j.State = job.Failed }, ""},
		"out of time": {func(j *job.Job) {
			j.State = job.Timeout
			j.Cause = &job.Cause{Kind: job.ByTimeLimit}
		}, "--time=4:00:00"},
		"at its deadline": {func(j *job.Job) {
			j.State = job.Timeout
			j.Cause = &job.Cause{Kind: job.ByTimeLimit}
			j.Request.Deadline = j.Started.Add(j.TimeLimit)
		}, ""},
		"out of CPU time": {func(j *job.Job) {
			j.State = job.Timeout
			j.Cause = &job.Cause{Kind: job.ByCPUTime}
		}, ""},
		"out of memory": {func(j *job.Job) { killForMemory(j, whole) }, "--mem=16G"},
		"past a kill": {func(j *job.Job) {
			killForMemory(j, whole)
			j.State = job.Completed
			j.Cause = nil
		}, "--mem=16G"},
		"a step's limit": {func(j *job.Job) {
			killForMemory(j, job.Cause{Limit: topology.GiB, StepLimit: true})
		}, ""},
		"the whole node": {func(j *job.Job) {
			killForMemory(j, whole)
			j.Request.EditShape().AllMemory = true
		}, ""},
	} {
		j := completedJob()
		got := ""
		c.change(j)
		if a := NewJob(j, noon(), nil).Advice; a != nil {
			got = a.Options
		}
		if got != c.want {
			t.Errorf("%s: the advice is %q, want %q", name, got, c.want)
		}
	}
}

func TestWhyTellsAStepsEndFromItsJobs(t *testing.T) {
	j := completedJob()
	cancel := &job.Cause{Kind: job.ByCancel, By: "bob"}
	j.Steps[0].State = job.Cancelled
	j.Steps[0].Cause = cancel
	for _, want := range []string{
		"Job 7 completed on n1 after 1:00:00.\nStep 0 of job 7 was cancelled by bob.\n",
		"Job 7 was cancelled by bob.\n",
	} {
		if got := subjectOf([]*job.Job{j}).Why().Text(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		j.State = job.Cancelled
		j.Cause = cancel
	}
}

func TestARunningJobHasItsNodesFigures(t *testing.T) {
	j := completedJob()
	j.State = job.Running
	j.Ended = time.Time{}
	j.Allocation[0].Released = false
	j.Allocation[0].Usage = job.Usage{}
	j.Steps[0].State = job.Running
	j.Steps[0].Ended = time.Time{}
	j.Steps[0].Allocs[0].Result = nil
	now := noon().Add(20 * time.Second)
	if r := NewJob(j, now, nil); r.Usage != nil || r.Exit != nil || r.Steps[0].Usage != nil {
		t.Errorf("with no word from its node, the report is %+v", r)
	}
	used := job.Usage{UserCPU: 40 * time.Second, PeakMemory: 4 * topology.GiB}
	r := NewJob(j, now, map[string]contract.LiveUsage{"n1": {
		Usage: used, Steps: map[job.StepID]job.Usage{0: used},
		Samples: []job.Sample{
			{At: 10 * time.Second, Memory: 1, CPU: 10 * time.Second},
			{At: 20 * time.Second, Memory: 2, CPU: 40 * time.Second},
		},
	}})
	samples := r.Allocs[0].Samples
	got := fmt.Sprint(*r.Efficiency, r.Steps[0].Usage.CPULoad, samples[0].CPULoad, samples[1].CPULoad)
	if got != "{0.5 0.5} 2 1 3" {
		t.Errorf("the efficiency and loads are %s", got)
	}
	if j.Allocation[0].Samples != nil {
		t.Error("the job was changed")
	}
}

func TestPublicReportsHaveNoCommandOrPath(t *testing.T) {
	j := completedJob()
	j.State = job.Failed
	j.Request.Files.Stdout = "/secret/out"
	j.Array = &job.Array{ID: 7}
	j.Cause = &job.Cause{Kind: job.ByBadLaunch, Detail: "/secret/out is unusable"}
	j.Steps[0].Cause = &job.Cause{Kind: job.ByTask, Detail: "secret"}
	mentions := func(jobs []*job.Job) int {
		why := subjectOf(jobs).Why()
		text, err := json.Marshal([]any{NewJob(jobs[0], noon(), nil), subjectOf(jobs).Array(), why})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Count(string(text), "secret")
	}
	private := mentions([]*job.Job{j})
	if public := mentions(Public([]*job.Job{j})); public != 0 || private == 0 || mentions([]*job.Job{j}) != private {
		t.Errorf("the private report has %d secrets, and the public one %d", private, public)
	}
}

func TestAnArrayCountsElementsThatOneJobStandsFor(t *testing.T) {
	done := completedJob()
	cancelled := &job.Job{State: job.Cancelled}
	waiting := &job.Job{State: job.Pending}
	done.Array = &job.Array{ID: 7, Index: 1}
	cancelled.Array = &job.Array{ID: 7, Waiting: job.IndexesOf([]int{2, 4, 6})}
	waiting.Array = &job.Array{ID: 7, Waiting: job.IndexesOf([]int{3, 5})}
	a := subjectOf([]*job.Job{waiting, cancelled, done}).Array()
	got := fmt.Sprint(a.Elements, " ", a.stateCountsText(), " ", a.Failed, " ", *a.Efficiency)
	if got != "6 3 CANCELLED, 2 PENDING, 1 COMPLETED 2-6:2 {0.5 0.25}" {
		t.Errorf("got %s", got)
	}
}

func TestAnMpirunOfUnknownStatusIsMarked(t *testing.T) {
	for launcher, marked := range map[*job.Launcher]bool{
		nil:                             false,
		{Gone: true, Exit: &job.Exit{}}: false,
		{Gone: true}:                    true,
	} {
		j := &job.Job{
			State:      job.Completed,
			Started:    time.Unix(1, 0),
			Allocation: job.Allocation{{Node: "n1"}},
			Steps:      []*job.Step{{State: job.Completed, Launcher: launcher}},
		}
		text := NewJob(j, time.Time{}, nil).Text(false)
		if strings.Contains(text, "0:0?") != marked || strings.Contains(text, "Unverified") != marked {
			t.Errorf("with %+v:\n%s", launcher, text)
		}
	}
}

func TestCPUTimeOfCenturies(t *testing.T) {
	j := completedJob()
	j.Allocation[0].Usage.UserCPU = 750 * 24 * time.Hour
	j.Steps[0].Allocs[0].Result.Usage.UserCPU = 750 * 24 * time.Hour
	j.Allocation = slices.Repeat(j.Allocation, 200)
	j.Steps[0].Allocs = slices.Repeat(j.Steps[0].Allocs, 200)
	if text := NewJob(j, j.Ended, nil).Text(false); strings.Count(text, " 150000-00:00:00 ") != 2 {
		t.Errorf("the job and its step should each show 150000 days:\n%s", text)
	}
}

func TestPartOfALargeArrayIsNamedAsPartAndFitsALine(t *testing.T) {
	var indexes []int
	for i := range 100 {
		indexes = append(indexes, i*i)
	}
	jobs := []*job.Job{{State: job.Pending, Array: &job.Array{ID: 7, Waiting: job.IndexesOf(indexes), Count: 10000}}}
	text := subjectOf(jobs).Array().Text(false) + subjectOf(jobs).Why().Text()
	if strings.Count(text, "100 of its 10000 elements") != 2 || !strings.Contains(text, ",256,289,...\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAnUnmeasuredPeakIsNotShownAsZero(t *testing.T) {
	j := completedJob()
	j.Allocation[0].Usage.PeakMemory = 0
	text := NewJob(j, j.Ended, nil).Text(false)
	if !strings.Contains(text, "Memory      not measured") || !strings.Contains(text, "Next time   --time=") {
		t.Errorf("got:\n%s", text)
	}
}
