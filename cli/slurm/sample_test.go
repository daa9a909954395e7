package slurm

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

func ids(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func sampleJobs() []*job.Job {
	ada := job.User{UID: 1000, GID: 100, Name: "ada", Group: "users"}
	bob := job.User{UID: 1001, GID: 100, Name: "bob", Group: "users"}
	ago := func(minutes time.Duration) time.Time { return noon.Add(-minutes * time.Minute) }
	request := func(name string, shape job.Shape) job.Request {
		return job.Request{Name: name, Batch: true, Shape: shape, WorkDir: "/home/work", SubmitHost: "n1"}
	}
	used := func(cpu time.Duration, peak job.Bytes) *job.StepResult {
		return &job.StepResult{Usage: job.Usage{UserCPU: cpu, PeakMemory: peak}}
	}
	both := job.Allocation{{Node: "n1", Tasks: 2, CPUs: ids(4), Memory: 1536 * topology.MiB}, {Node: "n2", Tasks: 2, CPUs: ids(4), Memory: 1536 * topology.MiB}}
	wide := job.Shape{MinNodes: 2, MaxNodes: 2, Tasks: 4, CPUsPerTask: 2, MemPerNode: 1536 * topology.MiB}
	ended := &job.Job{
		ID: 5, User: ada, Request: request("mpi", wide), State: job.Failed, Exit: job.Exit{Code: 3}, Partition: "main", TimeLimit: time.Hour,
		Submitted: ago(125), Started: ago(120), Ended: ago(90), Allocation: both,
		Steps: []*job.Step{
			{
				ID: job.BatchStep, Name: "batch", State: job.Failed, Exit: job.Exit{Code: 3}, Started: ago(120), Ended: ago(90),
				Allocs: []job.StepAlloc{{Node: "n1", Ranks: ids(1), CPUs: ids(4), Result: used(time.Hour, 768*topology.MiB)}},
			},
			{
				ID: 0, Name: "ring", State: job.Completed, Started: ago(119), Ended: ago(91), Launcher: &job.Launcher{Local: true, Process: job.Process{Node: "n1"}},
				Allocs: []job.StepAlloc{{Node: "n2", Ranks: ids(1), CPUs: ids(4), Result: used(59*time.Minute+1500*time.Millisecond, 303604*topology.KiB)}},
			},
		},
	}
	ended.Request.Account = "physics"
	running := &job.Job{
		ID: 7, User: ada, Request: request("größe\x1b[2J", wide), State: job.Running, Partition: "main", TimeLimit: 26 * time.Hour,
		Submitted: ago(31), Started: ago(30), Allocation: both,
		Steps: []*job.Step{{ID: 0, Name: "solver", State: job.Running, Started: ago(29), Allocs: []job.StepAlloc{
			{Node: "n1", Ranks: []int{0, 1}, CPUs: ids(4)}, {Node: "n2", Ranks: []int{2, 3}, CPUs: ids(4)},
		}}},
	}
	sweep := &job.Job{
		ID: 8, User: bob, Request: request("sweep", job.Shape{GPUsPerNode: 1, GPUType: "a100", CPUsPerTask: 1}), State: job.Pending, Partition: "gpu", Submitted: ago(20),
		Array: &job.Array{ID: 8, Waiting: job.IndexesOf([]int{2, 3, 4}), Limit: 1}, Wait: job.Wait{Reason: sched.Resources, Priority: 900, Start: noon.Add(time.Hour)},
	}
	element := &job.Job{
		ID: 9, User: bob, Request: sweep.Request, State: job.Cancelled, Cause: &job.Cause{Kind: job.ByCancel, ByUID: 1001}, Partition: "gpu",
		Submitted: ago(20), Ended: ago(10), Array: &job.Array{ID: 8, Index: 1},
	}
	held := &job.Job{ID: 10, User: ada, Request: request("held", job.Shape{}), State: job.Pending, Hold: job.HeldByUser, Partition: "main", Submitted: ago(1)}
	return []*job.Job{ended, running, sweep, element, held}
}

func sampleCluster() api.ClusterView {
	node := func(name string, cpus, used int, partitions ...string) api.Node {
		return api.Node{Name: name, CPUs: cpus, Cores: cpus, Sockets: 1, Memory: job.Bytes(cpus) * 2000 * topology.MiB, UsedCPUs: used, Partitions: partitions}
	}
	nodes := []api.Node{node("g1", 16, 0, "main", "gpu"), node("login", 0, 0), node("n1", 8, 4, "main"), node("n2", 8, 4, "main"), node("n3", 8, 0, "main"), node("n4", 8, 0, "main"), node("n10", 8, 0, "main")}
	nodes[0].GPUs, nodes[0].OffGPUs = slices.Repeat([]topology.GPU{{Model: "a100"}}, 3), []int{1}
	for i := 2; i <= 5; i++ {
		nodes[i].Island = "east"
	}
	nodes[4].Drain = &api.Notice{Reason: "bad disk", By: "root", At: noon}
	nodes[5].Down, nodes[5].Silent = &api.Notice{Reason: "Not responding", At: noon}, true
	return api.ClusterView{
		Now: noon, Leader: "n1", Nodes: nodes,
		Reservations: []job.Reservation{{Name: "course", Start: noon.Add(time.Hour), End: noon.Add(3 * time.Hour), Nodes: []string{"n1"}, Users: []string{"ada"}}},
		Settings: config.Settings{
			Cluster: "lab", KeepEnded: 300 * time.Second, Islands: []config.Island{{Name: "east", Switches: [][]string{{"n1", "n2"}, {"n3", "n4"}}}},
			Policy: sched.Policy{Partitions: []sched.Partition{{Name: "main", Default: true}, {Name: "gpu", MaxTime: 48 * time.Hour}}, Limits: sched.Limits{CPUs: new(16)}},
		},
	}
}
