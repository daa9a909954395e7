package cgroup

import (
	"fmt"
	"testing"

	"skerry/topology"
)

func TestAKillIsBlamedOnTheLimitThatCausedIt(t *testing.T) {
	const tight, loose = 30 * topology.MiB, 34 * topology.MiB
	const hog = "dd if=/dev/zero of=/dev/null bs=60M count=1"
	for name, log := range map[string]*OOMLog{"with the log": OpenOOMLog(), "without": {fd: noLog}} {
		for want, limits := range map[OOMLimit][3]topology.Bytes{
			NodeLimit: {tight, loose + 4*topology.MiB, loose},
			JobLimit:  {loose, tight, 0},
			StepLimit: {loose + 4*topology.MiB, loose, tight},
		} {
			t.Run(fmt.Sprint(name, "/", want), func(t *testing.T) {
				tree := openTree(t, newName())
				around := &Group{Location: tree.Location, limits: Limits{Memory: limits[0]}}
				if tree.onV1(Memory) {
					must(t, around.createV1(Memory))
				} else {
					must(t, around.createV2())
				}
				step := createStep(t, tree, "job_1", Limits{Memory: limits[1]}, Limits{Memory: limits[2]})
				run(t, step, hog)
				use, err := step.MemoryUse()
				must(t, err)
				if got := log.Explain(step); use.OOMKills == 0 || got.Limit != want {
					t.Errorf("%d kills are explained as %+v", use.OOMKills, got)
				}
			})
		}
	}
}

func TestTheKernelsMessageAboutAKill(t *testing.T) {
	for full, want := range map[string]OOMLimit{
		"oom_memcg=/unit/tree/job_1/step_0": StepLimit,
		"oom_memcg=/unit/tree/job_1":        JobLimit,
		"oom_memcg=/unit":                   NodeLimit,
		"global_oom":                        NodeLimit,
	} {
		got, _ := parseOOMMessage("6,1,2,-;oom-kill:constraint=C,nodemask=(null),cpuset=/,mems_allowed=0," + full +
			",task_memcg=/unit/tree/job_1/step_0,task=a,b,pid=7,uid=0\n")
		if got != (loggedKill{"/unit/tree/job_1/step_0", OOMKill{"a,b", want}}) {
			t.Errorf("%s: got %+v", full, got)
		}
	}
}
