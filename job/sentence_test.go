package job

import (
	"testing"
	"time"

	"skerry/topology"
)

func TestEveryCauseHasItsSentence(t *testing.T) {
	j := unevenJob()
	step := new(StepID(0))
	j.Request.EditShape().MemPerCPU = topology.GiB
	const limit = 2 * topology.GiB
	for _, c := range []struct {
		cause Cause
		want  string
	}{
		{
			Cause{Kind: ByCancel, ByUID: 7},
			"Job 42 was cancelled by uid 7.",
		},
		{
			Cause{Kind: ByRequeue, By: "ada"},
			"Job 42 was put back in the queue by ada.",
		},
		{
			Cause{Kind: ByPreemption, Job: 9},
			"Job 42 was preempted to make room for job 9; use a partition that is not preemptible to avoid that.",
		},
		{
			Cause{Kind: ByTimeLimit, Time: 90 * time.Minute},
			"Job 42 reached its time limit of 1:30:00; raise --time.",
		},
		{
			Cause{Kind: ByTimeLimit, Time: time.Minute, Step: step},
			"Step 0 of job 42 reached its time limit of 1:00; raise srun's --time.",
		},
		{
			Cause{Kind: ByCPUTime, Time: 30 * time.Second},
			"Job 42 used up its CPU time of 0:30; raise --cpu-time.",
		},
		{
			Cause{Kind: ByMemory, Node: "n2", Step: new(BatchStep), Process: "fit", Limit: limit, Peak: limit},
			"The batch script of job 42 ran out of memory on n2: fit was killed at a peak of 2G, " +
				"against the job's limit of 2G; raise --mem-per-cpu above 1G.",
		},
		{
			Cause{Kind: ByMemory, Step: step, Limit: limit, StepLimit: true},
			"Step 0 of job 42 ran out of memory: a process was killed, " +
				"against the step's limit of 2G; raise srun's --mem above 2G.",
		},
		{
			Cause{Kind: ByMemory, Limit: limit, Peak: limit / 4},
			"Job 42 ran out of memory: a process was killed at a peak of 512M because the node itself had none left; " +
				"run the job again, and have an admin set the node's memory to what it can really give.",
		},
		{
			Cause{Kind: ByNodeSilence, Node: "n2", Time: 5 * time.Minute},
			"Job 42 was given up because node n2 went silent for 5:00; " +
				"submit with --requeue to have it run again elsewhere.",
		},
		{
			Cause{Kind: ByNodeLoss, Node: "n2", Detail: "it rebooted."},
			"Job 42 was lost with node n2: it rebooted.",
		},
		{
			Cause{Kind: ByLease},
			"Job 42 was killed because its node lost touch with the cluster's leader, " +
				"and --requeue lets it run again elsewhere.",
		},
		{
			Cause{Kind: ByNodeFault, Node: "n1", Detail: "the prolog failed"},
			"Job 42 could not start because of a fault on node n1: the prolog failed.",
		},
		{
			Cause{Kind: ByBadLaunch, Node: "n1", Detail: "a\x1b[2J\nb"},
			"Job 42 could not start on n1: a [2J b.",
		},
		{
			Cause{Kind: ByOwnerDeath},
			"Job 42 was ended because the srun or salloc that started it is gone.",
		},
		{
			Cause{Kind: ByTask, Step: step, Exit: &Exit{Signal: 11}},
			"Step 0 of job 42 was ended because a task failed with status 139.",
		},
		{
			Cause{Kind: ByJobEnd, Step: step},
			"Step 0 of job 42 was still running when the job ended; " +
				"end the script with `wait` to let its steps finish.",
		},
		{
			Cause{Kind: ByDependency, Detail: "job 7 failed"},
			"Job 42 was cancelled because its dependency can never be met: job 7 failed.",
		},
		{
			Cause{Kind: ByDeadline},
			"Job 42 could not finish by its deadline; move --deadline or lower --time.",
		},
		{
			Cause{Kind: "new"},
			"Job 42 was ended (new).",
		},
	} {
		if got := c.cause.Sentence(j); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
