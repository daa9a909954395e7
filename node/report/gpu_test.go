package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/topology"
)

// runOnGPU has completed with so many GiB of a card of 80, at a load and with a peak in GiB.
func runOnGPU(share int64, load float64, peak job.Bytes) *job.Job {
	card := job.Pool{Resource: job.GPU, Model: "a100", Size: 80 << 30}
	used := job.GPUUsage{Watched: time.Hour, Busy: time.Duration(load * float64(time.Hour)), PeakMemory: peak << 30}
	alloc := job.NodeAlloc{
		Node:  "n1",
		GPUs:  []int{0},
		Pools: []job.PoolAlloc{{Pool: card, Amount: share << 30}},
		Usage: job.Usage{GPU: used},
	}
	start := time.Unix(1000, 0)
	end := start.Add(time.Hour)
	return &job.Job{State: job.Completed, Started: start, Ended: end, Allocation: job.Allocation{alloc}}
}

func TestAdviceOnGPUs(t *testing.T) {
	overShare := func(share int64) *job.Job {
		j := runOnGPU(share, 0.9, job.Bytes(share+1))
		j.State = job.OutOfMemory
		j.Cause = &job.Cause{Kind: job.ByGPUMemory, Limit: job.Bytes(share << 30)}
		return j
	}
	cancelled := runOnGPU(40, 0.1, 1)
	cancelled.State = job.Cancelled
	for name, c := range map[string]struct {
		run  *job.Job
		want string
	}{
		"too large a share":      {runOnGPU(40, 0.9, 6), "8G"},
		"over its share":         {overShare(8), "16G"},
		"over half a card":       {overShare(50), "0 It needs most of a card"},
		"little of a whole card": {runOnGPU(80, 0.2, 3), "0 It would fit in a share"},
		"a busy whole card":      {runOnGPU(80, 0.9, 3), "0 ."},
		"never on its card":      {runOnGPU(80, 0, 0), "0 No process was seen"},
		"cancelled":              {cancelled, "0 ."},
	} {
		var advisor gpuAdvisor
		advisor.add(c.run)
		share, sentence := advisor.advice()
		if got := fmt.Sprintf("%s %s.", share, sentence); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAJobsReportGivesItsShareAndItsUse(t *testing.T) {
	report := NewJob(runOnGPU(8, 0.75, 6), time.Now(), nil)
	const want = "10% of a100: 75% load, a peak of 6G of 8G"
	if got := report.GPUUseText(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if report.GPUs != 0 || report.GPUText() != "0.1" || !strings.Contains(report.Advice.Options, "--gpu-mem=8G") {
		t.Errorf("got %+v with %+v", report.Extent, report.Advice)
	}
	const wantUnused = "a100: 0% load, no memory seen in use"
	if got := NewJob(runOnGPU(80, 0, 0), time.Now(), nil).GPUUseText(); got != wantUnused {
		t.Errorf("got %q, want %q", got, wantUnused)
	}
}

func TestStatusNamesWhatIsWrongWithSingleCards(t *testing.T) {
	card := topology.GPU{Model: "a100", Memory: 80 * topology.GiB}
	unreadable := topology.GPU{Model: "gb10", WholeOnly: topology.Unreadable}
	idle := func(id job.ID, idle time.Duration) api.GPUState {
		runs := []contract.RunOnGPU{{Run: job.Run{Job: id}, Idle: idle}}
		return api.GPUState{Jobs: []job.ID{id}, Status: contract.GPUStatus{Read: true, Runs: runs}}
	}
	outsider := contract.GPUProcess{PID: 77, Name: "train\x1b", User: "ann", Memory: 30 * topology.GiB}
	outside := contract.GPUStatus{Outsiders: []contract.GPUProcess{outsider}, OutsideMemory: outsider.Memory}
	view := api.ClusterView{Leader: "n1", Format: 2, Nodes: []api.Node{{
		Name:      "n1",
		GPUs:      []topology.GPU{card, card, card, unreadable},
		UsedGPUs:  []int{0, 1, 2},
		GPUStates: []api.GPUState{idle(1, time.Hour), idle(2, 59*time.Minute), {Shared: 8 << 30, Status: outside}, {}},
		WithheldGPUs: []topology.WithheldGPU{
			{GPU: topology.GPU{Model: "h100", Address: "0000:83:00.0"}, Reason: topology.InMIGMode},
			{GPU: topology.GPU{Model: "raphael"}, Reason: topology.BuiltIn},
		},
	}}}
	text := NewStatus(api.Overview{View: &view}).Text(noColours)
	for _, want := range []string{
		"shared  42G of 80G",
		"GPU 0 is held by job 1, which has left it idle for 1:00:00",
		"GPU 2 is used outside any job by train",
		"(pid 77, ann, 30G)",
		"no shares of GPU 3: its memory cannot be read by process",
		"the h100 at 0000:83:00.0 is not offered, since it is in MIG mode",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	if strings.ContainsAny(text, "\x1b") || strings.Contains(text, "by job 2") || strings.Contains(text, "raphael") {
		t.Errorf("it says too much:\n%s", text)
	}
	public := NewStatus(api.Overview{View: new(ViewForVisitors(view))})
	if strings.Contains(fmt.Sprint(public), "train") {
		t.Errorf("a visitor sees %+v", public)
	}
}

func TestAWarningOfIdleGPUsIsMailedOnceToWhoeverTakesAnyMail(t *testing.T) {
	before := &job.Job{State: job.Running}
	warned := &job.Job{State: job.Running, IdleWarning: &job.IdleWarning{At: time.Hour, End: 2 * time.Hour}}
	first := job.MailEventOf(before, warned)
	second := job.MailEventOf(warned, warned)
	if first != job.MailIdleGPUs || second != "" {
		t.Errorf("the events are %q and %q", first, second)
	}
	if job.MailIdleGPUs.Wanted(warned) {
		t.Error("a job that takes no mail gets it")
	}
	warned.Request.MailTypes = []string{"FAIL"}
	if !job.MailIdleGPUs.Wanted(warned) {
		t.Error("a job that takes mail does not get it")
	}
}
