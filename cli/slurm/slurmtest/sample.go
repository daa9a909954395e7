package slurmtest

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

// Noon is the present time, both for the commands and in the sample cluster.
var Noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

const (
	clusterName = "lab"
	adaUID      = 1000
	bobUID      = 1001
)

var (
	ada = job.User{UID: adaUID, GID: 100, Name: "ada", Group: "users"}
	bob = job.User{UID: bobUID, GID: 100, Name: "bob", Group: "users"}
)

// Sequence returns the numbers from 0 to n-1, for the ids of CPUs or ranks.
func Sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func minutesAgo(minutes time.Duration) time.Time { return Noon.Add(-minutes * time.Minute) }

func sampleReplies() map[string]any {
	return map[string]any{
		string(api.Submit):  api.Submitted{ID: 42, Cluster: clusterName},
		string(api.Members): api.Membership{Cluster: clusterName, Leader: "n1"},
		string(api.Reserve): "course",
		string(api.Shares): []sched.Standing{
			{User: ada.Name, UID: adaUID, Usage: 300, Fraction: 0.75},
			{User: bob.Name, UID: bobUID, Usage: 100, Fraction: 0.25},
		},
	}
}

// sampleJobs has job 5, which failed; 7, which runs; the waiting elements 2 to 4 of array 8; that array's cancelled
// element 1, whose id is 9; and 10, which is held.
func sampleJobs() []*job.Job {
	sweep := batchRequest("sweep", job.Shape{GPUsPerNode: 1, GPUType: "a100", CPUsPerTask: 1})
	waitingElements := &job.Job{
		ID:        8,
		User:      bob,
		Request:   sweep,
		State:     job.Pending,
		Partition: "gpu",
		Submitted: minutesAgo(20),
		Array:     &job.Array{ID: 8, Waiting: job.IndexesOf([]int{2, 3, 4}), Limit: 1},
		Wait:      job.Wait{Reason: sched.Resources, Priority: 900, Start: Noon.Add(time.Hour)},
	}
	cancelledElement := &job.Job{
		ID:        9,
		User:      bob,
		Request:   sweep,
		State:     job.Cancelled,
		Cause:     &job.Cause{Kind: job.ByCancel, ByUID: bobUID},
		Partition: "gpu",
		Submitted: minutesAgo(20),
		Ended:     minutesAgo(10),
		Array:     &job.Array{ID: 8, Index: 1},
	}
	held := &job.Job{
		ID:        10,
		User:      ada,
		Request:   batchRequest("held", job.Shape{}),
		State:     job.Pending,
		Hold:      job.HeldByUser,
		Partition: "main",
		Submitted: minutesAgo(1),
	}
	return []*job.Job{sampleFailedJob(), sampleRunningJob(), waitingElements, cancelledElement, held}
}

func batchRequest(name string, shape job.Shape) job.Request {
	return job.Request{Name: name, Batch: true, SharedShape: &shape, WorkDir: "/home/work", SubmitHost: "n1"}
}

// twoNodeJob is a job of ada's with four tasks on n1 and n2.
func twoNodeJob(id job.ID, name string) *job.Job {
	const memory = 1536 * topology.MiB
	shape := job.Shape{MinNodes: 2, MaxNodes: 2, Tasks: 4, CPUsPerTask: 2, MemPerNode: memory}
	return &job.Job{
		ID:        id,
		User:      ada,
		Request:   batchRequest(name, shape),
		Partition: "main",
		Allocation: job.Allocation{
			{Node: "n1", Tasks: 2, CPUs: Sequence(4), Memory: memory},
			{Node: "n2", Tasks: 2, CPUs: Sequence(4), Memory: memory},
		},
	}
}

// sampleFailedJob ran an mpirun, whose step has an alloc only on the node where that started a helper.
func sampleFailedJob() *job.Job {
	finishedOn := func(node string, cpu time.Duration, peak job.Bytes) []job.StepAlloc {
		result := &job.StepResult{Usage: job.Usage{UserCPU: cpu, PeakMemory: peak}}
		return []job.StepAlloc{{Node: node, Ranks: Sequence(1), CPUs: Sequence(4), Result: result}}
	}
	j := twoNodeJob(5, "mpi")
	j.Request.Account = "physics"
	j.State = job.Failed
	j.Exit = job.Exit{Code: 3}
	j.TimeLimit = time.Hour
	j.Submitted = minutesAgo(125)
	j.Started = minutesAgo(120)
	j.Ended = minutesAgo(90)
	j.Steps = []*job.Step{
		{
			ID:      job.BatchStep,
			Name:    "batch",
			State:   job.Failed,
			Exit:    j.Exit,
			Started: j.Started,
			Ended:   j.Ended,
			Allocs:  finishedOn("n1", time.Hour, 768*topology.MiB),
		},
		{
			ID:       0,
			Name:     "ring",
			State:    job.Completed,
			Started:  minutesAgo(119),
			Ended:    minutesAgo(91),
			Launcher: &job.Launcher{Local: true, Process: job.Process{Node: "n1"}},
			Allocs:   finishedOn("n2", 59*time.Minute+1500*time.Millisecond, 303604*topology.KiB),
		},
	}
	return j
}

// sampleRunningJob has a name with letters outside ASCII, and with a sequence that would clear a terminal.
func sampleRunningJob() *job.Job {
	j := twoNodeJob(7, "größe\x1b[2J")
	j.State = job.Running
	j.TimeLimit = 26 * time.Hour
	j.Submitted = minutesAgo(31)
	j.Started = minutesAgo(30)
	j.Steps = []*job.Step{{
		ID:      0,
		Name:    "solver",
		State:   job.Running,
		Started: minutesAgo(29),
		Allocs: []job.StepAlloc{
			{Node: "n1", Ranks: []int{0, 1}, CPUs: Sequence(4)},
			{Node: "n2", Ranks: []int{2, 3}, CPUs: Sequence(4)},
		},
	}}
	return j
}

func sampleCluster() api.ClusterView {
	course := job.Reservation{
		Name:  "course",
		Start: Noon.Add(time.Hour),
		End:   Noon.Add(3 * time.Hour),
		Nodes: []string{"n1"},
		Users: []string{ada.Name},
	}
	return api.ClusterView{
		Now:          Noon,
		Leader:       "n1",
		Nodes:        sampleNodes(),
		Reservations: []job.Reservation{course},
		Settings: config.Settings{
			Cluster:   clusterName,
			KeepEnded: 300 * time.Second,
			Islands:   []config.Island{{Name: "east", Switches: [][]string{{"n1", "n2"}, {"n3", "n4"}}}},
			Policy: sched.Policy{
				Partitions: []sched.Partition{{Name: "main", Default: true}, {Name: "gpu", MaxTime: 48 * time.Hour}},
				Limits:     sched.Limits{CPUs: new(16)},
			},
		},
	}
}

// sampleNodes has g1, one of whose three GPUs is drained; a login node; n1 and n2, which are half in use; n3, which is
// drained; n4, which is down; and n10, which is idle and in no island.
func sampleNodes() []api.Node {
	node := func(name, island string, cpus int, partitions ...string) api.Node {
		return api.Node{
			Name:       name,
			Island:     island,
			CPUs:       cpus,
			Cores:      cpus,
			Sockets:    1,
			Memory:     job.Bytes(cpus) * 2000 * topology.MiB,
			Partitions: partitions,
		}
	}
	g1 := node("g1", "", 16, "main", "gpu")
	g1.GPUs = slices.Repeat([]topology.GPU{{Model: "a100"}}, 3)
	g1.OffGPUs = []int{1}
	n1 := node("n1", "east", 8, "main")
	n1.UsedCPUs = 4
	n2 := node("n2", "east", 8, "main")
	n2.UsedCPUs = 4
	n3 := node("n3", "east", 8, "main")
	n3.Drain = &api.Notice{Reason: "bad disk", By: "root", At: Noon}
	n4 := node("n4", "east", 8, "main")
	n4.Down = &api.Notice{Reason: "Not responding", At: Noon}
	n4.Silent = true
	return []api.Node{g1, node("login", "", 0), n1, n2, n3, n4, node("n10", "", 8, "main")}
}
