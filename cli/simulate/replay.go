package simulate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// never is later than any time of a trace.
const never = math.MaxInt64

// replayer stands in for the leader: it keeps the queue, runs the scheduler's passes and starts what they plan.
// Its times are the trace's seconds, which the scheduler is shown as Unix times.
type replayer struct {
	trace *trace
	order sched.Order
	// snapshot is what the scheduler sees. Its pending and running jobs are each sorted by id, and the id of a job is
	// one more than its index in the trace.
	snapshot sched.Snapshot
	// submitted counts the jobs that have been submitted, so it is also the index of the next.
	submitted int
	// starts holds the start time of each job that has started, by its index in the trace.
	starts         []int64
	freeProcessors int
}

// replay schedules the jobs of a trace, and returns the start time of each.
func replay(ctx context.Context, t *trace, order sched.Order) ([]int64, error) {
	r := newReplayer(t, order)
	for r.submitted < len(t.jobs) || len(r.snapshot.Pending) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		now := r.nextChange()
		if now == never {
			stuck := r.traceJobOf(r.snapshot.Pending[0])
			const format = "job %d was left waiting on an idle machine, which is a bug in the scheduler"
			return nil, fmt.Errorf(format, stuck.number)
		}
		r.endJobs(now)
		r.submitJobs(now)
		r.schedule(now)
	}
	return r.starts, nil
}

// newReplayer makes an idle machine, which is one node with a core for each of the trace's processors.
func newReplayer(t *trace, order sched.Order) *replayer {
	cpus := make([]topology.CPU, t.processors)
	for i := range cpus {
		cpus[i].Core = i
	}
	machine := sched.Node{Name: "pool", Hardware: topology.Hardware{CPUs: cpus}}
	cluster := sched.NewCluster([]sched.Node{machine}, sched.Policy{Order: order}, nil)
	return &replayer{
		trace:          t,
		order:          order,
		snapshot:       sched.Snapshot{Cluster: cluster},
		starts:         make([]int64, len(t.jobs)),
		freeProcessors: t.processors,
	}
}

func (r *replayer) traceJobOf(j *job.Job) *traceJob {
	return &r.trace.jobs[j.ID-1]
}

// endTime returns when a running job will end.
func (r *replayer) endTime(j *job.Job) int64 {
	return r.starts[j.ID-1] + r.traceJobOf(j).runTime
}

// nextChange returns when a job is next submitted or ends, or never.
func (r *replayer) nextChange() int64 {
	next := int64(never)
	if r.submitted < len(r.trace.jobs) {
		next = r.trace.jobs[r.submitted].submitTime
	}
	for _, j := range r.snapshot.Running {
		next = min(next, r.endTime(j))
	}
	return next
}

// endJobs ends the jobs whose run time is up, and charges each to its owner's fair share.
func (r *replayer) endJobs(now int64) {
	stillRunning := r.snapshot.Running[:0]
	for _, j := range r.snapshot.Running {
		if r.endTime(j) > now {
			stillRunning = append(stillRunning, j)
			continue
		}
		j.State = job.Completed
		j.Ended = time.Unix(now, 0)
		r.snapshot.Ledger = r.snapshot.Ledger.Charged(r.snapshot.Cluster, j)
		r.freeProcessors += j.Request.Shape().Tasks
	}
	r.snapshot.Running = stillRunning
}

// submitJobs queues the jobs that the trace submits at this time. Each asks for one task for each processor.
func (r *replayer) submitJobs(now int64) {
	for r.submitted < len(r.trace.jobs) && r.trace.jobs[r.submitted].submitTime == now {
		next := &r.trace.jobs[r.submitted]
		r.submitted++
		r.snapshot.Pending = append(r.snapshot.Pending, &job.Job{
			ID:        job.ID(r.submitted),
			User:      job.User{UID: next.user},
			State:     job.Pending,
			Submitted: time.Unix(now, 0),
			Request: job.Request{
				SharedShape: &job.Shape{Tasks: next.processors},
				TimeLimit:   time.Duration(next.timeLimit) * time.Second,
			},
		})
	}
}

// schedule runs passes and starts their jobs, for as long as a processor is free and the plan asks for another pass
// at once.
func (r *replayer) schedule(now int64) {
	passTime := time.Unix(now, 0)
	for r.freeProcessors > 0 {
		plan := sched.Pass(passTime, r.snapshotForPass())
		for _, start := range plan.Starts {
			r.startJob(start, now)
		}
		if !plan.Wake.Equal(passTime) {
			return
		}
	}
}

// snapshotForPass leaves out waiting jobs that cannot start. Under FCFS the queue grows to thousands of jobs, which
// start only from its front and each need a processor, so a pass has no use for the rest.
func (r *replayer) snapshotForPass() sched.Snapshot {
	snapshot := r.snapshot
	if r.order == sched.FCFS {
		snapshot.Pending = snapshot.Pending[:min(len(snapshot.Pending), r.freeProcessors)]
	}
	return snapshot
}

// startJob moves a job from the pending list to the running one.
func (r *replayer) startJob(start sched.Start, now int64) {
	pendingIndex := searchByID(r.snapshot.Pending, start.Job)
	j := r.snapshot.Pending[pendingIndex]
	r.snapshot.Pending = slices.Delete(r.snapshot.Pending, pendingIndex, pendingIndex+1)

	j.State = job.Running
	j.Started = time.Unix(now, 0)
	j.TimeLimit = start.TimeLimit
	j.Allocation = start.Allocation

	r.snapshot.Running = slices.Insert(r.snapshot.Running, searchByID(r.snapshot.Running, j.ID), j)
	r.starts[j.ID-1] = now
	r.freeProcessors -= j.Request.Shape().Tasks
}

// searchByID returns the index at which a job is, or belongs, in a list that is sorted by id.
func searchByID(jobs []*job.Job, id job.ID) int {
	index, _ := slices.BinarySearchFunc(jobs, id, func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) })
	return index
}
