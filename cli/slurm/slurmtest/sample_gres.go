package slurmtest

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

// UseGresSample replaces the sample with a cluster that has GPUs of 8G, a counted device and licences. Job 1 has 3G of
// a card and a licence, job 2 a whole card, the device and two licences, and job 3 waits for a licence and a share.
func (d *Daemon) UseGresSample() {
	const (
		cardSize = 8 * topology.GiB
		share    = 3 * topology.GiB
	)
	card := job.Pool{Resource: job.GPU, Model: "a100", Size: int64(cardSize)}
	fpga := job.Quantity{Resource: "gres/fpga", Amount: 1}
	ansys := job.Quantity{Resource: "license/ansys", Amount: 1}
	matlab := job.Quantity{Resource: "license/matlab", Amount: 1}
	shareAndLicense := job.Quantities{{Resource: job.GPUMemory, Amount: int64(share)}, matlab}

	shared := jobOnCard(1, 0, job.PoolAlloc{Pool: card, Amount: int64(share)}, job.Shape{Resources: shareAndLicense})
	whole := jobOnCard(2, 1, job.PoolAlloc{Pool: card, Amount: card.Size},
		job.Shape{GPUsPerNode: 1, Resources: job.Quantities{fpga, ansys, matlab}})
	waiting := &job.Job{
		ID:        3,
		User:      ada,
		Request:   batchRequest("wrap", job.Shape{GPUType: "a100", Resources: shareAndLicense}),
		State:     job.Pending,
		Partition: "main",
		Submitted: minutesAgo(1),
		Wait:      job.Wait{Reason: sched.Licenses},
	}
	d.Jobs = []*job.Job{shared, whole, waiting}

	n2 := api.Node{
		Name:       "n2",
		CPUs:       8,
		Cores:      8,
		Sockets:    1,
		Memory:     16000 * topology.MiB,
		Partitions: []string{"main"},
		GPUs:       slices.Repeat([]topology.GPU{{Model: card.Model, Memory: cardSize}}, 2),
		Counted:    []topology.Counted{{Name: "fpga", Count: 1}},
	}
	n1 := n2
	n1.Name = "n1"
	n1.UsedCPUs = 2
	n1.UsedMemory = 4000 * topology.MiB
	n1.UsedGPUs = []int{0, 1}
	n1.GPUStates = []api.GPUState{{Shared: share}, {}}
	n1.UsedOthers = job.Quantities{fpga}.Plus(
		job.Quantity{Resource: job.GPU, Amount: shared.Allocation[0].GPUShare().GPUParts()}, shareAndLicense[0])
	d.Cluster.Nodes = []api.Node{n1, n2}
	d.Cluster.Reservations = nil
	d.Cluster.UsedResources = job.Quantities{ansys}.Plus(matlab, matlab)
	policy := &d.Cluster.Settings.Policy
	policy.Partitions = policy.Partitions[:1]
	policy.Resources = job.Quantities{{Resource: ansys.Resource, Amount: 5}, {Resource: matlab.Resource, Amount: 2}}
}

// jobOnCard runs on n1, where its one step has ended after it kept the card 40% busy.
func jobOnCard(id job.ID, number int, card job.PoolAlloc, shape job.Shape) *job.Job {
	alloc := job.NodeAlloc{
		Node:   "n1",
		Tasks:  1,
		CPUs:   []int{number},
		Memory: 2000 * topology.MiB,
		GPUs:   []int{number},
		Pools:  []job.PoolAlloc{card},
	}
	for _, q := range shape.Resources {
		if q.Resource != job.GPUMemory {
			pool := job.Pool{Resource: q.Resource, Size: q.Amount}
			alloc.Pools = append(alloc.Pools, job.PoolAlloc{Pool: pool, Amount: q.Amount})
		}
	}
	used := job.GPUUsage{Watched: 10 * time.Minute, Busy: 4 * time.Minute, PeakMemory: 2500 * topology.MiB}
	stepAlloc := job.StepAlloc{
		Node:   alloc.Node,
		Ranks:  Sequence(1),
		CPUs:   alloc.CPUs,
		GPUs:   alloc.GPUs,
		Result: &job.StepResult{Usage: job.Usage{GPU: used}},
	}
	return &job.Job{
		ID:         id,
		User:       ada,
		Request:    batchRequest("wrap", shape),
		State:      job.Running,
		Partition:  "main",
		Submitted:  minutesAgo(11),
		Started:    minutesAgo(11),
		Allocation: job.Allocation{alloc},
		Steps: []*job.Step{{
			Name:    "train",
			State:   job.Completed,
			Started: minutesAgo(11),
			Ended:   minutesAgo(1),
			Allocs:  []job.StepAlloc{stepAlloc},
		}},
	}
}
