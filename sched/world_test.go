package sched

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// The counted resources that tests use.
const (
	fpga   job.Resource = "gres/fpga"
	matlab job.Resource = "license/matlab"
)

// listOf makes a list of resources from the amounts that are not zero.
func listOf(fpgas int, gpuMemory job.Bytes, licences int) (list job.Quantities) {
	for _, q := range []job.Quantity{
		{Resource: fpga, Amount: int64(fpgas)},
		{Resource: job.GPUMemory, Amount: int64(gpuMemory)},
		{Resource: matlab, Amount: int64(licences)},
	} {
		if q.Amount != 0 {
			list = append(list, q)
		}
	}
	return list
}

// world is the least of a leader: it keeps jobs, and commits what passes decide.
type world struct {
	now          time.Time
	nodes        []Node
	policy       Policy
	reservations []job.Reservation
	running      []*job.Job
	pending      []*job.Job
	ledger       Ledger
	lastID       job.ID
}

func newWorld() *world { return &world{now: epoch} }

func (w *world) snapshot() Snapshot {
	return Snapshot{
		Cluster: NewCluster(w.nodes, w.policy, w.reservations),
		Running: w.running,
		Pending: w.pending,
		Ledger:  w.ledger,
	}
}

// hardware has 2G for each CPU. Each socket is a NUMA domain, and the GPUs alternate between them.
func hardware(cpus, threads, sockets, gpus int, model string) topology.Hardware {
	h := topology.Hardware{Memory: job.Bytes(cpus) * 2 * topology.GiB}
	for i := range cpus {
		socket := i / threads * sockets / arith.CeilDiv(cpus, threads)
		h.CPUs = append(h.CPUs, topology.CPU{Core: i / threads, Socket: socket, NUMA: socket})
	}
	for i := range gpus {
		h.GPUs = append(h.GPUs, topology.GPU{Model: model, NUMA: i % sockets, Address: fmt.Sprint("slot", i)})
	}
	return h
}

func userNamed(name string) job.User {
	return job.User{UID: 1 + crc32.ChecksumIEEE([]byte(name))>>1, Name: name, GroupNames: []string{name + "s"}}
}

func insert(jobs []*job.Job, j *job.Job) []*job.Job {
	at, _ := slices.BinarySearchFunc(jobs, j, func(a, b *job.Job) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Insert(slices.Clone(jobs), at, j)
}

func remove(jobs []*job.Job, id job.ID) ([]*job.Job, job.Job) {
	at := findJob(jobs, id)
	if at < 0 {
		panic(fmt.Sprintf("job %d is not in the list", id))
	}
	return slices.Delete(slices.Clone(jobs), at, at+1), *jobs[at]
}

func (w *world) submit(j job.Job) (job.ID, error) {
	j.ID = w.lastID + 1
	j.State = job.Pending
	j.Submitted = w.now
	if j.Array != nil {
		j.Array = new(*j.Array)
		j.Array.ID = j.ID
	}
	s := w.snapshot()
	var accountErr, closedErr, err error
	j.Request.Account, accountErr = s.Cluster.ChooseAccount(&j.User, j.Request.Account)
	j.Request.Partitions, closedErr = s.Cluster.OpenPartitions(j.Request.Partitions)
	j.Partition, j.TimeLimit, err = Admit(w.now, s, &j)
	if refusal := cmp.Or(accountErr, closedErr, err); refusal != nil {
		return 0, refusal
	}
	w.lastID = j.ID
	w.pending = append(w.pending, &j)
	return j.ID, nil
}

// reserve gives a node the only reservation, from some time after now.
func (w *world) reserve(node string, in, length time.Duration) {
	start := w.now.Add(in)
	w.reservations = []job.Reservation{{Name: "r", Start: start, End: start.Add(length), Nodes: []string{node}}}
}

// commit applies a plan, and returns the jobs that it started.
func (w *world) commit(plan Plan) (started []*job.Job) {
	for _, s := range plan.Starts {
		var j job.Job
		w.pending, j = remove(w.pending, s.Job)
		if s.Index != nil {
			rest := j
			rest.Array = new(*j.Array)
			j.Array = &job.Array{ID: j.Array.ID, Index: *s.Index, Limit: j.Array.Limit}
			rest.Array.Waiting = rest.Array.Waiting.Without(*s.Index)
			if rest.Array.Shared() {
				w.lastID++
				w.pending = insert(w.pending, &rest)
				j.ID = w.lastID
			}
		}
		j.State = job.Running
		j.Started = w.now
		j.Cause = nil
		j.Partition = s.Partition
		j.TimeLimit = s.TimeLimit
		j.CutBy = s.CutBy
		j.Allocation = s.Allocation
		j.Request.Account = *cmp.Or(s.Account, &j.Request.Account)
		w.running = insert(w.running, &j)
		started = append(started, &j)
	}
	for _, p := range plan.Preempt {
		var j job.Job
		w.running, j = remove(w.running, p.Victim.Job)
		j.State = job.Completing
		j.Cause = &job.Cause{Kind: job.ByPreemption, Job: p.For, Vacated: j.Allocation[0].Node}
		w.running = insert(w.running, &j)
	}
	return started
}

// end releases a job's nodes. A preempted one waits again.
func (w *world) end(id job.ID) {
	var j job.Job
	w.running, j = remove(w.running, id)
	j.Ended = w.now
	w.ledger = w.ledger.Charged(w.snapshot().Cluster, &j)
	if preemptedFor(&j) != 0 {
		j.State = job.Pending
		j.Started = time.Time{}
		j.Ended = time.Time{}
		j.Allocation = nil
		w.pending = insert(w.pending, &j)
	}
}
