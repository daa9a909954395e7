package cgroup

import (
	"slices"
	"strings"
	"testing"

	"skerry/internal/testneed"
)

func TestWithoutCgroupsAMarkFindsStopsAndKillsAStep(t *testing.T) {
	testneed.Programs(t, "setsid")
	noCgroups := newTree("none")
	step := createStep(t, noCgroups, "job_1", Limits{}, Limits{})
	sibling := step.job.Step("step_1", 1)
	must(t, sibling.Create(Limits{}))
	otherJob := createStep(t, noCgroups, "job_2", Limits{}, Limits{})

	run(t, step, "setsid -f env -i sleep 600")
	start(t, sibling, "exec sleep 600")
	bystander, _ := start(t, otherJob, "exec sleep 600")
	ofStep := step.Processes()
	ofJob := step.job.Processes()
	if len(ofStep) != 1 || len(ofJob) != 2 {
		t.Fatalf("the step has %v, and its job %v", ofStep, ofJob)
	}

	orphan := ofStep[0]
	isStopped := func() bool {
		status, err := readFile(procDir(orphan), "status")
		must(t, err)
		return strings.Contains(status, "(stopped)")
	}
	must(t, step.job.Freeze(true))
	eventually(t, "the process is stopped", isStopped)
	must(t, step.job.Freeze(false))
	eventually(t, "the process goes on", func() bool { return !isStopped() })

	eventually(t, "the step is empty", func() bool { return len(step.Kill()) == 0 })
	if len(sibling.Processes()) != 1 || !slices.Equal(otherJob.Processes(), []int{bystander.PID()}) {
		t.Errorf("the others have %v and %v", sibling.Processes(), otherJob.Processes())
	}
}

func TestAMarkIsReadFromProcToo(t *testing.T) {
	step := createStep(t, newTree("none"), "job_1", Limits{}, Limits{})
	p, _ := start(t, step, "exec sleep 600")
	if got, err := markFromProc(p.PID()); err != nil || got != step.mark {
		t.Errorf("got %d (%v), want %d", got, err, step.mark)
	}
}

func TestTheZeroMarkCoversNothing(t *testing.T) {
	for _, other := range []Mark{0, 1, NewMark()} {
		if Mark(0).covers(other) {
			t.Errorf("it covers %d", other)
		}
	}
}
