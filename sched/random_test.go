package sched

// This file draws the small clusters and jobs of the property tests.

import (
	"cmp"
	"fmt"
	"time"

	"pgregory.net/rapid"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

type drawer struct{ *rapid.T }

func (t drawer) upTo(n int) int { return rapid.IntRange(0, n).Draw(t.T, "n") }

// rarely is 0 most of the time, and otherwise from 1 to n.
func (t drawer) rarely(n int) int {
	if t.upTo(3) < 3 {
		return 0
	}
	return 1 + t.upTo(n-1)
}

func oneOf[T any](t drawer, values ...T) T { return values[t.upTo(len(values)-1)] }

// rarelyOneOf is the zero value most of the time.
func rarelyOneOf[T any](t drawer, values ...T) (value T) {
	if n := t.rarely(len(values)); n > 0 {
		return values[n-1]
	}
	return value
}

// world draws a cluster. Half of them have licences, FPGAs and GPUs that can be shared.
func (t drawer) world(smt bool) *world {
	w := newWorld()
	w.policy.Partitions = []Partition{{Name: "main"}, {Name: "idle", Preemptible: true}}
	w.policy.CPUsKeptPerGPU = new(0)
	hasDevices := t.upTo(1) == 1
	if hasDevices {
		w.policy.Resources = listOf(0, 0, 1+t.upTo(2))
	}
	for i := range 1 + t.upTo(4) {
		n := Node{Name: fmt.Sprint("n", i), Island: fmt.Sprint(t.rarely(1)), Switch: t.upTo(2)}
		gpus := t.rarely(3)
		if hasDevices {
			gpus = t.upTo(2)
		}
		n.Hardware = hardware(1+t.upTo(5), 1, 1, gpus, "")
		if smt {
			n.Hardware = hardware(2+t.upTo(6), 1+t.upTo(1), 1+t.upTo(1), gpus, "")
		}
		if hasDevices {
			t.addDevices(&n)
		}
		w.nodes = append(w.nodes, n)
	}
	return w
}

func (t drawer) addDevices(n *Node) {
	h := &n.Hardware
	for i := range h.GPUs {
		h.GPUs[i].Memory = oneOf(t, 16*topology.GiB, 8*topology.GiB, 0)
		h.GPUs[i].WholeOnly = rarelyOneOf(t, topology.Unreadable, topology.SharingOff)
	}
	if fpgas := t.upTo(2); fpgas > 0 {
		h.Counted = []topology.Counted{{Name: "fpga", Count: int64(fpgas)}}
	}
}

// disturbGPUs gives some cards processes outside jobs, and makes some unreadable.
func (t drawer) disturbGPUs(w *world) {
	for i := range w.nodes {
		n := &w.nodes[i]
		for range n.Hardware.GPUs {
			state := rarelyOneOf(t, GPUState{OutsideMemory: 3 * topology.GiB}, GPUState{Unread: true})
			n.GPUStates = append(n.GPUStates, state)
		}
	}
}

// resources draws a shape's list, which is empty on a cluster without such things.
func (t drawer) resources(w *world) job.Quantities {
	if len(w.policy.Resources) == 0 {
		return nil
	}
	return listOf(t.rarely(2), oneOf[job.Bytes](t, 0, 0, 4, 8, 12)*topology.GiB, t.rarely(2))
}

// shape draws the options that bruteForce knows. They never contradict each other.
func (t drawer) shape(w *world) job.Shape {
	s := job.Shape{
		MinNodes:    t.rarely(3),
		CPUsPerTask: 1 + t.rarely(2),
		SpanIslands: t.rarely(1) > 0,
		Switches:    t.rarely(2),
		Resources:   t.resources(w),
	}
	if s.MinNodes > 0 {
		s.MaxNodes = s.MinNodes + t.rarely(2)
	}
	if t.upTo(2) > 0 {
		s.Tasks = max(1, s.MinNodes) + t.upTo(4)
	}
	s.TasksPerNode = t.rarely(3)
	if s.Tasks > 0 && s.TasksPerNode > 0 && s.MaxNodes > 0 {
		s.TasksPerNode = max(s.TasksPerNode, arith.CeilDiv(s.Tasks, s.MaxNodes))
	}
	*oneOf(t, &s.MemPerNode, &s.MemPerCPU) = job.Bytes(t.rarely(4)) * topology.GiB
	switch t.rarely(3) {
	case 1:
		s.GPUsPerNode = 1 + t.upTo(1)
	case 2:
		s.GPUsPerTask = 1
	case 3:
		s.GPUs = max(1, s.MinNodes, arith.CeilDiv(s.Tasks, cmp.Or(s.TasksPerNode, many))) + t.upTo(2)
	}
	if t.rarely(1) > 0 {
		*oneOf(t, &s.Nodes, &s.Exclude) = []string{oneOf(t, w.nodes...).Name}
	}
	if t.rarely(2) == 1 {
		s.Exclusive = job.ExclusiveNode
	}
	return s
}

func (t drawer) job(w *world) job.Job {
	j := job.Job{User: userNamed(fmt.Sprint("u", t.upTo(2)))}
	j.Request = job.Request{SharedShape: new(t.shape(w)), TimeLimit: time.Duration(t.upTo(5)) * time.Hour}
	return j
}

// busyJob draws from few shapes and several owners, so that jobs of one shape meet what sets them apart.
func (t drawer) busyJob(w *world, shapes []job.Shape) job.Job {
	j := t.job(w)
	r := &j.Request
	r.SharedShape = new(oneOf(t, shapes...))
	r.Partitions = []string{"main"}
	if other := rarelyOneOf(t, []string{"idle"}, []string{"main", "idle"}); other != nil {
		r.Partitions = other
	}
	r.TimeMin = time.Duration(t.rarely(1)) * time.Hour
	if t.rarely(1) > 0 {
		j.User.GroupNames = []string{"staff"}
	}
	if hours := t.rarely(8); hours > 0 {
		r.Deadline = w.now.Add(time.Duration(hours) * time.Hour)
	}
	if t.rarely(2) == 1 {
		j.Avoid = []string{"n0"}
	}
	return j
}

// fill starts some jobs, and leaves none waiting.
func (t drawer) fill(w *world, partitions ...string) {
	for range t.upTo(8) {
		j := t.job(w)
		if t.upTo(1) == 0 {
			j.Request.SharedShape = &job.Shape{CPUsPerTask: 1 + t.upTo(1), Resources: t.resources(w)}
		}
		j.Request.Partitions = []string{oneOf(t, partitions...)}
		if _, err := w.submit(j); err == nil {
			w.commit(Plan{Starts: Pass(w.now, w.snapshot()).Starts})
			w.pending = nil
		}
	}
}

// addTerms may add accounts, a partition's priority and default memory, and a reservation.
func (t drawer) addTerms(w *world) {
	if t.upTo(1) == 1 {
		w.policy.Accounts = []Account{{Name: "a", Users: []string{"u0"}, Groups: []string{"staff"}}}
		w.policy.Accounts[0].Shares = 1 + t.upTo(2)
		w.policy.Accounts[0].Limits.CPUs = new(cmp.Or(2*t.rarely(3), NoLimit))
		if hours := t.rarely(20); hours > 0 {
			w.policy.Accounts[0].Budget = &Budget{CPUHours: new(float64(hours)), Per: Month}
		}
	}
	if t.rarely(1) > 0 {
		w.policy.Partitions[1] = Partition{Name: "idle", Priority: 1, Nodes: []string{"n0"}}
	}
	w.policy.DefaultMemory = rarelyOneOf(t, NoMemory, 3*topology.GiB)
	if in := time.Duration(t.rarely(6)) * 40 * time.Minute; in > 0 {
		w.reserve("n0", in, time.Hour)
	}
}

// checkTerms requires that the running jobs keep within their account's limit and budget, and out of the reservation.
func (w *world) checkTerms(t *rapid.T) {
	cpus := 0
	hours := 0.0
	for _, j := range w.running {
		if j.Request.Account != "" && j.State == job.Running {
			cpus += j.Allocation.Total().CPUs
			hours += float64(j.Allocation.Total().CPUs) * orNever(j.TimeLimit).Hours()
		}
		if len(w.reservations) > 0 && j.Allocation.On("n0") != nil {
			if room := w.reservations[0].Start.Sub(j.Started); orNever(j.TimeLimit) > room {
				t.Fatalf("job %d has the limit %v, and the reservation is in %v", j.ID, j.TimeLimit, room)
			}
		}
	}
	for _, account := range w.policy.Accounts {
		isOverLimit := *account.Limits.CPUs != NoLimit && cpus > *account.Limits.CPUs
		if isOverLimit || account.Budget != nil && hours > *account.Budget.CPUHours+1e-6 {
			t.Fatalf("%+v runs on %d CPUs, for %v CPU-hours", account, cpus, hours)
		}
	}
}
