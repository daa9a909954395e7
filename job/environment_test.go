package job

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/topology"
)

func unevenJob() *Job {
	alloc := func(node string, cpus int) NodeAlloc {
		memory := Bytes(cpus) * 2000 * topology.MiB
		return NodeAlloc{Node: node, Tasks: cpus / 2, CPUs: make([]int, cpus), Memory: memory}
	}
	return &Job{
		ID: 42, User: User{Name: "ada"}, Request: Request{Name: "fit", Batch: true, WorkDir: "/work"},
		Allocation: Allocation{alloc("n1", 2), alloc("n2", 4), alloc("n3", 4)},
	}
}

func TestEnvironmentTellsOnlyWhatWasAsked(t *testing.T) {
	check := func(j *Job, set, unset string) {
		t.Helper()
		env := j.Environment("lab")
		for want := range strings.FieldsSeq(set) {
			if !slices.Contains(env, "SLURM_"+want) {
				t.Errorf("%s is not among %v", want, env)
			}
		}
		for _, entry := range env {
			name, _, _ := strings.Cut(strings.TrimPrefix(entry, "SLURM_"), "=")
			if slices.Contains(strings.Fields(unset), name) || !DescribesJob(entry) {
				t.Errorf("%s is set, or would be inherited", entry)
			}
		}
	}
	j := unevenJob()
	check(j, "JOB_ID=42 JOBID=42 NODELIST=n[1-3] NNODES=3 "+
		"JOB_CPUS_PER_NODE=2,4(x2) TASKS_PER_NODE=1,2(x2) MEM_PER_CPU=2000 JOB_UID=0 CLUSTER_NAME=lab",
		"NTASKS CPUS_PER_TASK ARRAY_TASK_ID RESTART_COUNT MEM_PER_NODE PROCID GPUS")
	j.Attempt = 1
	j.Array = &Array{ID: 40, Count: 3, Max: 2, Step: 1}
	j.Started = time.Unix(1000, 0)
	j.TimeLimit = time.Minute
	*j.Request.Shape() = Shape{
		Tasks: 5, CPUsPerTask: 2, MemPerNode: 3 * topology.GiB, GPUsPerNode: 2, GPUType: "a100",
		ThreadsPerCore: 1, Overcommit: true, Layout: Layout{Kind: Plane, Plane: 2},
	}
	check(j, "NTASKS=5 NPROCS=5 CPUS_PER_TASK=2 MEM_PER_NODE=3072 RESTART_COUNT=1 "+
		"ARRAY_JOB_ID=40 ARRAY_TASK_ID=0 GPUS_PER_NODE=a100:2 JOB_END_TIME=1060",
		"MEM_PER_CPU")
	for _, kept := range []string{"SLURM_TIME_FORMAT=relative", "SLURM_OVERLAP=1", "PATH=/bin"} {
		if DescribesJob(kept) {
			t.Errorf("the user's own %s would be dropped", kept)
		}
	}
}
