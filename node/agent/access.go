package agent

// This file answers the daemon's questions about the runs here: for srun's streams, `skerry logs` and ssh logins.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// attachTimeout is how long srun may be ahead of its step's launch. Then it asks again.
const attachTimeout = 5 * time.Second

// Admit waits until the step has been launched here, and returns nil if the caller may reach its streams.
func (a *Agent) Admit(ctx context.Context, step api.StepOf, by state.Caller) error {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	for {
		a.mu.Lock()
		uid, known, pending := a.stepAccess(step)
		assigned := a.nextAssignments()
		a.mu.Unlock()
		if known && uid != by.UID && !by.Admin {
			return api.Errorf(api.Denied, "Access/permission denied: job %d belongs to another user", step.Run.Job)
		}
		if !pending {
			return nil
		}
		select {
		case <-assigned:
		case <-ctx.Done():
			return api.Errorf(api.Unreachable, "step %d.%s has not been launched on %s",
				step.Run.Job, step.Step, a.config.Joined.Name)
		}
	}
}

// stepAccess is [Core.Access], which also knows the runs that were forgotten lately. It needs the lock.
func (a *Agent) stepAccess(step api.StepOf) (uid uint32, known, pending bool) {
	uid, known, pending = a.core.Access(step.Run, step.Step)
	if known {
		return uid, true, pending
	}
	i := slices.IndexFunc(a.forgotten, func(r forgottenRun) bool { return r.id == step.Run })
	if i < 0 {
		return 0, false, true
	}
	return a.forgotten[i].uid, true, false
}

// Access says who owns a run, if it is known here, and whether the step may yet be launched.
func (c *Core) Access(id job.Run, stepID job.StepID) (uid uint32, known, pending bool) {
	r := c.findRun(id)
	switch {
	case r == nil:
		return 0, false, true
	case r.result != nil:
		return r.uid, true, false
	case r.steps[stepID] != nil:
		return r.uid, true, !r.steps[stepID].started
	}
	return r.uid, true, stepID >= r.nextStep
}

// Running reports whether anything of a run may still write to its output.
func (a *Agent) Running(id job.Run) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.core.findRun(id)
	return r != nil && r.result == nil
}

// RunsOf lists the runs here that the caller may look into.
func (a *Agent) RunsOf(by state.Caller) (runs []job.Run) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.core.allRuns() {
		if r.alive() && (r.uid == by.UID || by.Admin) {
			runs = append(runs, r.id)
		}
	}
	return runs
}

// Adopt moves a login's process into its user's newest job on this node, and returns that job.
func (a *Agent) Adopt(ctx context.Context, login api.Adoption) (job.ID, error) {
	a.mu.Lock()
	id, found := a.core.newestRun(login.UID)
	a.mu.Unlock()
	if !found {
		return 0, api.Errorf(api.UnknownJob, "you have no job running on %s", a.config.Joined.Name)
	}
	if login.PID == 0 {
		return id.Job, nil
	}
	if err := a.config.Runner.Adopt(ctx, id, login.PID); err != nil {
		return 0, fmt.Errorf("moving the login into job %d: %w", id.Job, err)
	}
	return id.Job, nil
}

// newestRun finds the user's run that started last, among those that nothing has begun to end.
func (c *Core) newestRun(uid uint32) (id job.Run, found bool) {
	var newest *run
	for _, r := range c.allRuns() {
		ending := r.stray || r.stopping != nil || r.wanted.Stop != nil
		if r.uid != uid || !r.alive() || ending {
			continue
		}
		if newest == nil || r.startedAt >= newest.startedAt {
			newest = r
		}
	}
	if newest == nil {
		return job.Run{}, false
	}
	return newest.id, true
}
