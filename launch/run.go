package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

// run is one job's part on this node, from its start until nothing of it remains.
type run struct {
	*supervisor
	*footprint
	id      job.Run
	job     *job.Job
	host    *contract.HostSettings
	nodeEnv []string
	grant   grant
	group   *cgroup.Group

	ready   chan struct{} // Closed when steps may start, or never will.
	ending  chan struct{} // Closed when no new step may start.
	settled chan struct{} // Has a token when a step has ended.
	meter   runMeter

	mu         sync.Mutex
	steps      map[job.StepID]*step // Those that have not ended.
	seen       map[job.StepID]bool  // Every step ever, so that none starts twice.
	cause      *job.Cause
	prepared   bool // Its cgroup exists.
	over       bool // Its last step has ended.
	forgotten  bool
	lastSignal int // The serial of the last that was delivered.
	deadlines
}

func (s *supervisor) startRun(c *command) {
	r := &run{
		supervisor: s, id: c.Run, job: c.Job, host: c.Host, nodeEnv: c.Env,
		ready: make(chan struct{}), ending: make(chan struct{}), settled: make(chan struct{}, 1),
		steps: map[job.StepID]*step{}, seen: map[job.StepID]bool{},
	}
	r.watch = stopwatch{before: max(0, contract.BootClock()-c.Moment), since: time.Now()}
	r.footprint = s.plan(c.Job, c.Host)
	r.group = s.tree.Job(r.Cgroup, r.Mark)
	recorded := make(chan error, 1)
	s.journal.add(entry{Run: r.id, Started: r.footprint}, true, func(err error) { recorded <- err })
	s.update(func() { s.runs[r.id] = r })
	r.setTerms(c.Terms)
	r.stopIfShuttingDown()
	s.background(func() { r.live(recorded) })
}

func (s *supervisor) notRunning(id job.Run) error {
	return fmt.Errorf("job %d is not running on %s", id.Job, s.node)
}

func (r *run) live(recorded <-chan error) {
	var result contract.RunResult
	began := !isClosed(r.ending)
	if began {
		if err := r.prepare(recorded); err != nil {
			result.Drain = r.fail(err)
		}
	}
	close(r.ready)
	<-r.ending
	for r.going() {
		<-r.settled
	}

	result.Usage, result.Samples = r.finishMetering()
	r.mu.Lock()
	result.Cause, result.Elapsed = r.cause, r.watch.elapsed()
	r.disarm()
	r.mu.Unlock()
	k := killer{group: r.group, log: r.log, stuck: r.reportStuck}
	k.remove()
	r.update(func() { delete(r.cgroups, r.Cgroup) })
	if began {
		result.Drain = cmp.Or(result.Drain, r.clearFootprint(r.footprint))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report(contract.Event{Ended: &result}, true)
}

// going reports whether the run has steps or may get some. Once false, it stays so.
func (r *run) going() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = r.over || isClosed(r.ending) && len(r.steps) == 0
	return !r.over
}

// prepare makes the cgroup while the journal syncs. A cgroup that is not on record is found and removed anyway.
func (r *run) prepare(recorded <-chan error) error {
	var err error
	r.grant, err = grantJob(r.job, r.node, r.host, r.gpus())
	if err != nil {
		return err
	}
	if err := checkUser(r.job.User); err != nil {
		return err
	}
	if err := errors.Join(r.group.Make(r.grant.Limits), <-recorded); err != nil {
		return err
	}
	r.mu.Lock()
	r.prepared = true
	if r.suspended {
		r.freeze()
	}
	r.mu.Unlock()
	r.startMetering()
	if err := r.makeScratch(r.Scratch, r.job.User); err != nil {
		return err
	}
	if err := runHook("prolog", r.host.Prolog, r.HookEnv, r.ending); err != nil {
		return prologFailure{err}
	}
	return nil
}

// prologFailure is the admin's own verdict on the node, so it drains it at once.
// Any other fault may pass, and the cluster drains a node that has several in a row.
type prologFailure struct{ error }

// fail ends a run that the node could not set up, and returns the reason to drain it, if any.
func (r *run) fail(err error) (drain string) {
	cause := r.fault(err)
	r.log.Error("a job could not start", "job", r.id.Job, "error", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(cause)
	if errors.As(err, new(prologFailure)) {
		return cause.Detail
	}
	return ""
}

func (r *run) isSuspended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.suspended
}

// scriptHasExited reports whether all that is left of the run is its tidying up. It needs r.mu.
func (r *run) scriptHasExited() bool {
	s := r.steps[job.BatchStep]
	return s != nil && s.closed && s.cause == nil
}

func (r *run) fault(err error) *job.Cause {
	return &job.Cause{Kind: job.ByNodeFault, Node: r.node, Detail: oneLine(err.Error())}
}

// report needs r.mu.
func (r *run) report(e contract.Event, hurry bool) {
	e.Run = r.id
	if !r.forgotten {
		r.emit(e, hurry)
	}
}

func (r *run) reportStuck(process string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report(contract.Event{Stuck: &process}, true)
}

// end stops every step. The first cause stands, and nil means that the batch script has ended. It needs r.mu.
func (r *run) end(cause *job.Cause) {
	if isClosed(r.ending) {
		return
	}
	r.cause = cmp.Or(r.cause, cause)
	close(r.ending)
	r.setSuspended(false)
	for _, s := range r.steps {
		s.stop(r.stepCause())
	}
}

func (r *run) stepCause() *job.Cause {
	return cmp.Or(r.cause, &job.Cause{Kind: job.ByJobEnd, Node: r.node})
}

// enforce ends the run on the node's own decision. It needs r.mu.
func (r *run) enforce(cause *job.Cause) {
	if r.cause == nil && !isClosed(r.ending) {
		r.report(contract.Event{Stopping: cause}, true)
	}
	r.end(cause)
}

// kill ends the run with no time to tidy up.
func (r *run) kill(cause *job.Cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killLocked(cause)
}

func (r *run) killLocked(cause *job.Cause) {
	for _, s := range r.steps {
		s.kill(cmp.Or(r.cause, cause))
	}
	r.enforce(cause)
}

func (r *run) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten = true
	r.killLocked(&job.Cause{Kind: job.ByJobEnd, Node: r.node})
}

func (r *run) startStep(spec *job.Step, p *job.Program) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.seen[spec.ID] && !r.over {
		r.newStep(spec, cmp.Or(p, &job.Program{}))
	}
}

func (r *run) stopStep(id job.StepID, cause *job.Cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cause = cmp.Or(cause, &job.Cause{Kind: job.ByCancel})
	if s := r.steps[id]; s != nil {
		s.stop(cause)
	} else if !r.seen[id] && !r.over {
		r.seen[id] = true
		r.report(contract.Event{StepEnded: &contract.StepEnd{Step: id, Result: job.StepResult{Exit: terminated, Cause: cause}}}, true)
		if id == job.BatchStep {
			r.end(cause)
		}
	}
}

func (r *run) signal(sig contract.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sig.Serial != 0 && sig.Serial <= r.lastSignal {
		return
	}
	r.lastSignal = max(r.lastSignal, sig.Serial)
	r.signalLocked(sig)
}

func (r *run) signalLocked(sig contract.Signal) {
	for id, s := range r.steps {
		switch {
		case sig.Step != nil && *sig.Step != id:
		case id == job.BatchStep && (sig.Step != nil || sig.Script):
			s.signal(sig.Number, choose(sig.Steps, toEveryProcess, toTasks))
		case id == job.ExternStep && sig.Step != nil:
			s.signal(sig.Number, toEveryProcess)
		case id >= 0 && (sig.Step != nil || sig.Steps):
			s.signal(sig.Number, taskReach(sig.Number))
		}
	}
}

// adopt moves a login into the extern step.
func (r *run) adopt(pid int) error {
	if pid <= 1 || pid == os.Getpid() {
		return fmt.Errorf("process %d cannot be part of a job", pid)
	}
	r.mu.Lock()
	if !r.seen[job.ExternStep] && !isClosed(r.ending) {
		r.newStep(&job.Step{ID: job.ExternStep}, &job.Program{})
	}
	s := r.steps[job.ExternStep]
	r.mu.Unlock()
	if s == nil {
		return r.notRunning(r.id)
	}
	return s.adopt(pid)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
