package manager

// This file ends jobs on request. It only brings about the event, at the place where the real one begins, and shortens
// the waits that follow. All the rest is the cluster's own doing.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"skerry/cli/sandbox/daemon"
	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/api"
)

// Event is what a job is made to end of.
type Event string

// These are the events, by the names that the user gives.
const (
	Timeout     Event = "timeout"
	OutOfMemory Event = "oom"
	Preempted   Event = "preempted"
	NodeFail    Event = "node_fail"
)

// Events lists them all.
func Events() []Event { return []Event{Timeout, OutOfMemory, Preempted, NodeFail} }

// Ending asks for the end of a job, or of the elements of an array that are running.
type Ending struct {
	Job job.Ref `json:"job"`
	As  Event   `json:"as"`
	// Grace is how long the job gets to act on each signal, before the next comes.
	Grace time.Duration `json:"grace"`
}

// DefaultGrace lets a trap run, and keeps an ending under three seconds.
const DefaultGrace = time.Second

const (
	// endTimeout is how long a run may go on after all of its grace.
	endTimeout = 15 * time.Second
	// followInterval is how often the leader is asked about the runs that are ending.
	followInterval = 20 * time.Millisecond
	// maxActions bounds the calls to daemons that one ending makes at a time.
	maxActions = 16
	// shortestRun is how long a job runs before its early time limit or its warning. The supervisor waits as long, so
	// that the job can set up its handler.
	shortestRun = time.Second
)

// action is a call to one node.
type action struct {
	node string
	daemon.RunAction
}

func (m *manager) end(ctx context.Context, ending Ending) error {
	tooLate := fmt.Errorf("job %s has not ended; `skerry why %[1]s` says what it is doing", ending.Job)
	const gracePeriods = 3 // No event has more.
	ctx, cancel := context.WithTimeoutCause(ctx, gracePeriods*ending.Grace+endTimeout, tooLate)
	defer cancel()
	filter := api.JobFilter{Refs: []job.Ref{ending.Job}, Steps: true}
	list, err := api.Jobs.Do(ctx, m.anyClient(), filter)
	if err != nil {
		return err
	}
	var actions []action
	runs := map[job.Run]*endingRun{}
	for _, j := range list.Jobs {
		if j.State == job.Running {
			runs[j.Run()] = &endingRun{event: ending.As, grace: ending.Grace, stageBegan: list.Now}
			actions = append(actions, ending.firstActions(j, list.Now)...)
		}
	}
	if len(actions) == 0 {
		return ending.explainNothingToDo(list.Jobs)
	}
	m.log.Info("ending", "job", ending.Job.String(), "as", ending.As)
	if err := m.act(ctx, actions); err != nil {
		return err
	}
	return m.follow(ctx, filter, runs)
}

func (e Ending) explainNothingToDo(jobs []*job.Job) error {
	switch {
	case len(jobs) == 0:
		return fmt.Errorf("job %s is not in the queue; squeue lists those that are", e.Job)
	case slices.ContainsFunc(jobs, func(j *job.Job) bool { return j.State == job.Running }):
		return fmt.Errorf("job %s has no step that could run out of memory; start one with srun", e.Job)
	case jobs[0].State == job.Pending:
		return fmt.Errorf("job %s is PENDING, and only a running job can be ended; wait for it to start", e.Job)
	}
	return fmt.Errorf("job %s is %s, and only a running job can be ended", e.Job, jobs[0].State)
}

// firstActions brings the event about. A preemption also needs the leader, which follow sees to.
func (e Ending) firstActions(j *job.Job, now time.Time) []action {
	switch e.As {
	case Timeout:
		return onEveryNode(j, daemon.SetTimeLimit, earlyLimit(j, now, e.Grace))
	case Preempted:
		return onEveryNode(j, daemon.SetGrace, e.Grace)
	case NodeFail:
		return onEveryNode(j, daemon.Lose, 0)[:1]
	}
	steps := runningSteps(j)
	if len(steps) == 0 {
		return nil
	}
	return inStep(j, steps[len(steps)-1], daemon.KillWorker)[:1] // The newest step is the one at work.
}

// earlyLimit is a time limit that a job reaches now or, if it has asked for a warning, that long after the warning.
func earlyLimit(j *job.Job, now time.Time, grace time.Duration) time.Duration {
	limit := max(j.Elapsed(now), shortestRun)
	if warning := j.Request.Warning; warning != nil {
		limit += min(grace, warning.Before)
	}
	if j.TimeLimit > 0 {
		return min(limit, j.TimeLimit)
	}
	return limit
}

// onEveryNode lets a batch script start first, since no real event comes sooner.
func onEveryNode(j *job.Job, verb daemon.Verb, duration time.Duration) []action {
	var actions []action
	for _, alloc := range j.Allocation {
		actions = append(actions, action{alloc.Node, daemon.RunAction{Verb: verb, Run: j.Run(), Time: duration}})
	}
	if j.Request.Batch {
		actions[0].Step = new(job.BatchStep)
	}
	return actions
}

func inStep(j *job.Job, s *job.Step, verb daemon.Verb) []action {
	var actions []action
	for _, alloc := range s.Allocs {
		if alloc.Result == nil {
			actions = append(actions, action{alloc.Node, daemon.RunAction{Verb: verb, Run: j.Run(), Step: &s.ID}})
		}
	}
	return actions
}

// runningSteps lists the script and the steps of srun's, oldest first.
func runningSteps(j *job.Job) []*job.Step {
	isIdle := func(s *job.Step) bool { return s.State != job.Running || s.ID == job.ExternStep }
	return slices.DeleteFunc(slices.Clone(j.Steps), isIdle)
}

func (m *manager) act(ctx context.Context, actions []action) error {
	var calls errgroup.Group
	calls.SetLimit(maxActions)
	for _, a := range actions {
		calls.Go(func() error {
			if _, err := daemon.ActOnRun.Do(ctx, m.clientOf(a.node), a.RunAction); err != nil {
				return fmt.Errorf("job %d could not be ended on %s: %w", a.Run.Job, a.node, err)
			}
			return nil
		})
	}
	return calls.Wait()
}

// follow hurries the runs along, and returns when they are over. The filter must list them until then.
func (m *manager) follow(ctx context.Context, filter api.JobFilter, runs map[job.Run]*endingRun) error {
	for {
		list, err := api.Jobs.Do(ctx, m.anyClient(), filter)
		if err != nil {
			return err
		}
		anyLeft := false
		for _, j := range list.Jobs {
			run := runs[j.Run()]
			if run == nil || run.isOver(j, list.Now) {
				continue
			}
			anyLeft = true
			if run.event == Preempted && j.State == job.Running {
				if err := m.preempt(ctx, j.Run()); err != nil {
					return err
				}
			}
			m.hurry(ctx, run.nextActions(j, list.Now))
		}
		if !anyLeft {
			return nil
		}
		wake.After(ctx, followInterval)
	}
}

func (m *manager) preempt(ctx context.Context, run job.Run) error {
	leader, err := m.findLeader(ctx)
	if err == nil {
		_, err = daemon.Preempt.Do(ctx, m.clientOf(leader), run)
	}
	return err
}

// hurry does not wait long for a step, which may well have ended since it was listed.
func (m *manager) hurry(ctx context.Context, actions []action) {
	const timeout = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_ = m.act(ctx, actions) // If the run is still there at the next look, they are repeated.
}

// endingRun decides what more to do to a run once its event has happened.
type endingRun struct {
	event Event
	grace time.Duration
	// stageBegan is when the run's present grace period began.
	stageBegan time.Time
	// isCompleting and hasLostSteps say how far it has got.
	isCompleting bool
	hasLostSteps bool
}

func (r *endingRun) isOver(j *job.Job, now time.Time) bool {
	// An salloc outlives the steps that run out of memory.
	onlyOwnerIsLeft := r.event == OutOfMemory && j.State == job.Running && len(runningSteps(j)) == 0
	return j.State.Ended() || onlyOwnerIsLeft && now.Sub(r.stageBegan) >= r.grace
}

func (r *endingRun) nextActions(j *job.Job, now time.Time) []action {
	if j.State == job.Completing && !r.isCompleting {
		r.isCompleting = true
		r.stageBegan = now
	}
	grace := r.grace
	if r.event == Timeout && j.Request.Warning != nil {
		grace /= 2 // It has had its time after the warning.
	}
	switch {
	case now.Sub(r.stageBegan) < grace || r.event == Preempted: // The supervisor keeps a preemption's times itself.
		return nil
	case r.isCompleting:
		return onEveryNode(j, daemon.Kill, 0)
	case r.event == OutOfMemory:
		return r.killMoreForMemory(j, now)
	}
	return nil
}

// killMoreForMemory is for a job that goes on after the first kill, as the kernel would while it is over its limit.
// The steps of srun's go before the script, which may want to record their failure.
func (r *endingRun) killMoreForMemory(j *job.Job, now time.Time) (actions []action) {
	steps := runningSteps(j)
	if !r.hasLostSteps && len(steps) > 1 && steps[0].ID == job.BatchStep {
		steps = steps[1:]
		r.stageBegan = now
	}
	r.hasLostSteps = true
	for _, s := range steps {
		actions = append(actions, inStep(j, s, daemon.KillStep)...)
	}
	return actions
}
