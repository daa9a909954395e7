package job

import (
	"testing"
	"time"

	"skerry/topology"
)

func TestEveryCauseHasItsSentence(t *testing.T) {
	j := unevenJob()
	step := new(StepID(0))
	j.Request.Shape.MemPerCPU = topology.GiB
	const limit = 2 * topology.GiB
	for want, c := range map[string]Cause{
		"Job 42 was cancelled by uid 7.":           {Kind: ByCancel, ByUID: 7},
		"Job 42 was put back in the queue by ada.": {Kind: ByRequeue, By: "ada"},
		"Job 42 was preempted to make room for job 9; use a partition that is not preemptible to avoid that.": {Kind: ByPreemption, Job: 9},
		"Job 42 reached its time limit of 1:30:00; raise --time.":                                             {Kind: ByTimeLimit, Time: 90 * time.Minute},
		"Step 0 of job 42 reached its time limit of 1:00; raise srun's --time.":                               {Kind: ByTimeLimit, Time: time.Minute, Step: step},
		"Job 42 used up its CPU time of 0:30; raise --cpu-time.":                                              {Kind: ByCPUTime, Time: 30 * time.Second},
		"The batch script of job 42 ran out of memory on n2: fit was killed at a peak of 2G, against the job's limit of 2G; raise --mem-per-cpu above 1G.": {
			Kind: ByMemory, Node: "n2", Step: new(BatchStep), Process: "fit", Limit: limit, Peak: limit},
		"Step 0 of job 42 ran out of memory: a process was killed, against the step's limit of 2G; raise srun's --mem above 2G.": {
			Kind: ByMemory, Step: step, Limit: limit, StepLimit: true},
		"Job 42 ran out of memory: a process was killed at a peak of 512M because the node itself had none left; " +
			"run the job again, and have an admin set the node's memory to what it can really give.": {
			Kind: ByMemory, Limit: limit, Peak: limit / 4},
		"Job 42 was given up because node n2 went silent for 5:00; submit with --requeue to have it run again elsewhere.": {
			Kind: ByNodeSilence, Node: "n2", Time: 5 * time.Minute},
		"Job 42 was lost with node n2: it rebooted.": {Kind: ByNodeLoss, Node: "n2", Detail: "it rebooted."},
		"Job 42 was killed because its node lost touch with the cluster's leader, and --requeue lets it run again elsewhere.": {Kind: ByLease},
		"Job 42 could not start because of a fault on node n1: the prolog failed.":                                            {Kind: ByNodeFault, Node: "n1", Detail: "the prolog failed"},
		"Job 42 could not start on n1: a [2J b.":                                                                              {Kind: ByBadLaunch, Node: "n1", Detail: "a\x1b[2J\nb"},
		"Job 42 was ended because the srun or salloc that started it is gone.":                                                {Kind: ByOwnerDeath},
		"Step 0 of job 42 was ended because a task failed with status 139.":                                                   {Kind: ByTask, Step: step, Exit: &Exit{Signal: 11}},
		"Step 0 of job 42 was still running when the job ended; end the script with `wait` to let its steps finish.":          {Kind: ByJobEnd, Step: step},
		"Job 42 was cancelled because its dependency can never be met: job 7 failed.":                                         {Kind: ByDependency, Detail: "job 7 failed"},
		"Job 42 could not finish by its deadline; move --deadline or lower --time.":                                           {Kind: ByDeadline},
		"Job 42 was ended (new).": {Kind: "new"},
	} {
		if got := c.Sentence(j); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
