package state

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
	"skerry/topology"
)

const cardMemory = 16 * topology.GiB

// joinWithGPUs has n1 describe cards with these UUIDs. As after a boot, their paths go by their places.
func (r *rig) joinWithGPUs(uuids ...string) {
	joined := r.Node("n1").Joined
	joined.Machine.GPUs = nil
	for i, uuid := range uuids {
		gpu := topology.GPU{Path: fmt.Sprint("/dev/nvidia", i), UUID: uuid, Memory: cardMemory}
		joined.Machine.GPUs = append(joined.Machine.GPUs, gpu)
	}
	r.applyEntry(Entry{NodeJoined: &joined})
}

func (r *rig) updateGPUs(verb schema.NodeVerb, gpus ...int) {
	update := schema.NodeUpdate{Names: []string{"n1"}, Verb: verb, Reason: "ECC errors", GPUs: gpus}
	r.applyEntry(Entry{By: admin, NodesChanged: &NodeChange{NodeUpdate: update}})
}

// requireDrained checks the current indexes of n1's drained GPUs, in the state and in one restored from its snapshot.
func (r *rig) requireDrained(want ...int) {
	r.t.Helper()
	requireSound(r.t, r.State)
	restored, err := Restore(bytes.NewReader(snapshotOf(r.t, r.State)))
	if err != nil {
		r.t.Fatal(err)
	}
	for _, n := range []*Node{r.Node("n1"), restored.Node("n1")} {
		hasNoReason := func(index int) bool { return n.GPUDrains[index].Reason != "ECC errors" }
		if !slices.Equal(n.OffGPUs, want) || len(n.GPUDrains) != len(want) || slices.ContainsFunc(want, hasNoReason) {
			r.t.Fatalf("the GPUs %v are drained (%v), want %v", n.OffGPUs, n.GPUDrains, want)
		}
	}
	r.State = restored
}

// tryStart submits a job, and reports whether a plan that gives it an alloc starts it.
func (r *rig) tryStart(alloc job.NodeAlloc) bool {
	r.submit()
	start := sched.Start{Job: r.LastJob, Allocation: job.Allocation{alloc}}
	r.applyEntry(Entry{Planned: &Plan{Edits: r.Edits, Starts: []sched.Start{start}}})
	return r.Job(start.Job).State == job.Running
}

// onGPU is an alloc with some memory of the card that n1 now has at an index.
func (r *rig) onGPU(index int, memory job.Bytes) job.NodeAlloc {
	pool := job.PoolsOf(&r.Node("n1").Hardware)[job.FirstGPUPool+index]
	return job.NodeAlloc{Node: "n1", GPUs: []int{index}, Pools: []job.PoolAlloc{{Pool: pool, Amount: int64(memory)}}}
}

func TestADrainStaysWithItsCard(t *testing.T) {
	r := newRig(t)
	r.joinWithGPUs("a", "b", "c")
	r.updateGPUs(schema.DrainNode, 1)
	r.requireDrained(1)
	r.joinWithGPUs("b", "c")
	r.updateGPUs(schema.ResumeNode)
	r.requireDrained(0)

	r.joinWithGPUs("a", "c")
	r.requireDrained()
	r.updateGPUs(schema.ResumeNode, 0, 1)
	r.joinWithGPUs("a", "c", "b")
	r.requireDrained(2)
	r.updateGPUs(schema.ResumeNode, 2)
	r.requireDrained()
}

func TestABookingStaysWithItsCard(t *testing.T) {
	r := newRig(t)
	r.joinWithGPUs("a", "b", "c")
	gone := r.onGPU(0, cardMemory)
	r.tryStart(r.onGPU(1, cardMemory))
	r.joinWithGPUs("b", "c")
	if r.tryStart(gone) || r.tryStart(r.onGPU(0, cardMemory)) || !r.tryStart(r.onGPU(1, cardMemory)) {
		t.Error("only card c is free")
	}
}

func TestTheUpgradeIdentifiesDrainedAndBookedGPUs(t *testing.T) {
	r := &rig{State: New(), t: t, format: 1, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.applyEntry(Entry{Began: &Began{Epoch: 1, Settings: &config.Default().Settings}})
	r.joinNode("n1", "disk")
	r.joinWithGPUs("a", "b", "c", "d")
	r.updateGPUs(schema.DrainNode, 1, 3)
	r.tryStart(job.NodeAlloc{Node: "n1", GPUs: []int{2}})
	r.joinWithGPUs("a", "b", "c")
	r.requireDrained(1, 3)
	if r.Node("n1").DrainedGPUs != nil {
		t.Fatal("format 1 has stored identities")
	}

	r.applyEntry(Entry{Upgraded: 2})
	r.format = 2
	r.requireDrained(1)
	// The card that was absent during the upgrade is known by its index until it is back.
	r.joinWithGPUs("a", "b", "c", "d")
	r.joinWithGPUs("b", "c", "d")
	r.requireDrained(0, 2)
	alloc := r.Job(1).Allocation[0]
	now, err := alloc.LocateGPUs(r.Node("n1").Hardware.GPUs)
	if err != nil || !slices.Equal(now, []int{1}) || !slices.Equal(alloc.GPUs, []int{2}) {
		t.Errorf("the job's card is found at %v (%v), and it has %+v", now, err, alloc)
	}
	if r.tryStart(r.onGPU(1, cardMemory)) {
		t.Error("the job's card was given to another")
	}
}

func TestNoPoolIsBookedBeyondItsSize(t *testing.T) {
	r := newRig(t)
	settings := config.Default().Settings
	settings.Policy.Resources = job.Quantities{{Resource: "license/matlab", Amount: 2}}
	settings.Nodes = []config.NodeTable{{}}
	settings.Nodes[0].Counted = []topology.Counted{{Name: "fpga", Count: 1}}
	r.applyEntry(Entry{Configured: &settings})
	r.joinWithGPUs("a", "b")
	counted := func(node string, resource job.Resource, amount int64) job.NodeAlloc {
		held := job.PoolAlloc{Pool: job.Pool{Resource: resource, Size: 9}, Amount: amount}
		return job.NodeAlloc{Node: node, Pools: []job.PoolAlloc{held}}
	}
	for i, c := range []struct {
		alloc  job.NodeAlloc
		starts bool
	}{
		{r.onGPU(0, cardMemory/2), true},
		{r.onGPU(0, cardMemory), false},
		{job.NodeAlloc{Node: "n1", GPUs: []int{0}}, false},
		{r.onGPU(0, cardMemory/2), true},
		{r.onGPU(0, 1), false},
		{r.onGPU(1, cardMemory), true},
		{r.onGPU(1, 1), false},
		{counted("n1", "gres/fpga", 1), true},
		{counted("n1", "gres/fpga", 1), false},
		{counted("n1", "gres/fpga", -1), false},
		{counted("n2", "gres/fpga", 1), true},
		{counted("n2", "gres/other", 1), false},
		{counted("n1", "license/matlab", 1), true},
		{counted("n2", "license/matlab", 2), false},
		{counted("n2", "license/matlab", 1), true},
	} {
		if got := r.tryStart(c.alloc); got != c.starts {
			t.Errorf("alloc %d, %+v, starts: %v", i, c.alloc, got)
		}
	}
	requireSound(t, r.State)
}
