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

// replayer stands in for the leader. A job's id is one more than its index in the trace.
// The scheduler is shown a job's limit; its run time only says when to end it.
type replayer struct {
	trace    *trace
	order    sched.Order
	snapshot sched.Snapshot
	starts   []int64
	free     int
}

func moment(seconds int64) time.Time { return time.Unix(seconds, 0) }

// replay returns when each job starts, on one pool of identical processors.
func replay(ctx context.Context, t *trace, order sched.Order) ([]int64, error) {
	pool := sched.Node{Name: "pool", Hardware: topology.Hardware{CPUs: make([]topology.CPU, t.processors)}}
	for i := range pool.Hardware.CPUs {
		pool.Hardware.CPUs[i].Core = i
	}
	r := &replayer{trace: t, order: order, starts: make([]int64, len(t.jobs)), free: t.processors}
	r.snapshot.Cluster = sched.NewCluster([]sched.Node{pool}, sched.Policy{Order: order}, nil)
	for next := 0; next < len(t.jobs) || len(r.snapshot.Pending) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		now := int64(math.MaxInt64)
		if next < len(t.jobs) {
			now = t.jobs[next].submit
		}
		for _, j := range r.snapshot.Running {
			now = min(now, r.end(j))
		}
		if now == math.MaxInt64 {
			return nil, fmt.Errorf("job %d was left waiting on an idle machine, which is a bug in the scheduler", t.jobs[r.snapshot.Pending[0].ID-1].number)
		}
		r.finish(now)
		for ; next < len(t.jobs) && t.jobs[next].submit == now; next++ {
			r.submit(next)
		}
		for r.pass(now) {
			continue
		}
	}
	return r.starts, nil
}

func (r *replayer) end(j *job.Job) int64 { return r.starts[j.ID-1] + r.trace.jobs[j.ID-1].run }

func (r *replayer) finish(now int64) {
	s := &r.snapshot
	s.Running = slices.DeleteFunc(s.Running, func(j *job.Job) bool {
		if r.end(j) > now {
			return false
		}
		j.State, j.Ended = job.Completed, moment(now)
		s.Ledger = s.Ledger.Charged(s.Cluster, j)
		r.free += j.Request.Shape.Tasks
		return true
	})
}

func (r *replayer) submit(index int) {
	rec := &r.trace.jobs[index]
	r.snapshot.Pending = append(r.snapshot.Pending, &job.Job{
		ID: job.ID(index + 1), User: job.User{UID: rec.user}, State: job.Pending, Submitted: moment(rec.submit),
		Request: job.Request{Shape: job.Shape{Tasks: rec.size}, TimeLimit: time.Duration(rec.limit) * time.Second},
	})
}

// pass starts what the scheduler says, and reports whether it asked to be run again at once.
func (r *replayer) pass(now int64) (again bool) {
	if r.free == 0 {
		return false
	}
	shown := r.snapshot
	if r.order == sched.FCFS { // Its queues grow to thousands, of which only the front can start.
		shown.Pending = shown.Pending[:min(len(shown.Pending), r.free)]
	}
	plan := sched.Pass(moment(now), shown)
	s := &r.snapshot
	byID := func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) }
	for _, start := range plan.Starts {
		at, _ := slices.BinarySearchFunc(s.Pending, start.Job, byID)
		j := s.Pending[at]
		s.Pending = slices.Delete(s.Pending, at, at+1)
		j.State, j.Started, j.TimeLimit, j.Allocation = job.Running, moment(now), start.TimeLimit, start.Allocation
		at, _ = slices.BinarySearchFunc(s.Running, start.Job, byID)
		s.Running = slices.Insert(s.Running, at, j)
		r.starts[j.ID-1] = now
		r.free -= j.Request.Shape.Tasks
	}
	return plan.Wake.Equal(moment(now))
}
