package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
)

// run is what is wanted of one run, what has been done about it, and what is left to report.
type run struct {
	id  job.Run
	uid uint32

	job       *job.Job            // Nil until the leader has spoken of it since this daemon started.
	want      contract.RunControl // As last ordered.
	startedAt time.Duration       // On this node's clock.
	created   job.StepID
	stray     bool // The leader no longer wants it.

	started    bool
	terms      contract.RunControl // As given to the launcher.
	termsKnown bool                // False for a run that an earlier daemon started.
	steps      map[job.StepID]*step

	// Of the signals that are ordered, those up to signalled are passed on, and up to signalsSettled before the last Tick.
	signals                   []contract.Signal
	signalled, signalsSettled int

	stopping *job.Cause
	stuck    string
	ended    *contract.RunResult
	sent     time.Duration // When its facts last went out.
	sendAll  bool
}

type step struct {
	order            protocol.StepAssignment // Until it is started.
	started, stopped bool
	end              *contract.StepEnd
	sent             bool
}

func (r *run) leased() bool { return r.job != nil && r.job.Request.Requeue == job.RequeueLeased }

func (l *Core) find(id job.Run) *run {
	for _, r := range l.runs[id.Job] {
		if r.id == id {
			return r
		}
	}
	return nil
}

func (l *Core) keep(id job.ID, runs []*run) {
	l.runs[id] = runs
	if len(runs) == 0 {
		delete(l.runs, id)
	}
}

// follow takes in an order, which says all that is wanted about its job.
func (l *Core) follow(now time.Duration, o *protocol.Assignment) {
	id := o.Run.Job
	l.setWatches(id, o.Watch)
	for _, r := range slices.Clone(l.runs[id]) {
		if !o.Booked || r.id != o.Run {
			l.drop(now, r)
		}
	}
	if !o.Booked {
		return
	}
	r := l.find(o.Run)
	if r == nil {
		r = &run{id: o.Run, steps: map[job.StepID]*step{}}
		l.runs[id] = append(l.runs[id], r)
	}
	if o.Job != nil {
		r.job = o.Job
		r.uid = o.Job.User.UID
		if r.leased() && r.started && l.lease > now {
			l.world.Renew(r.id, l.lease-now)
		}
	}
	r.want = o.Control
	r.startedAt = now - o.Elapsed
	r.created = o.Created
	r.signals = o.Signals
	if r.want.Stop != nil {
		r.stopping = nil
	}
	wanted := map[job.StepID]bool{job.ExternStep: true}
	for _, id := range o.Later {
		wanted[id] = true
	}
	for _, order := range o.Steps {
		wanted[order.ID] = true
		if r.steps[order.ID] == nil {
			r.steps[order.ID] = new(step)
		}
		s := r.steps[order.ID]
		s.order.Stop = order.Stop
		if order.Step != nil && !s.started {
			s.order = order
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		if s := r.steps[id]; !wanted[id] && (s.end != nil || !s.started) {
			delete(r.steps, id)
			if s.started {
				l.world.ForgetStep(r.id, id)
			}
		}
	}
	l.reconcile(now, r)
}

// drop gets rid of a run that is not wanted. One that still lives is first stopped, and keeps work off the node.
func (l *Core) drop(now time.Duration, r *run) {
	if r.started && r.ended == nil {
		if !r.stray {
			r.stray = true
			l.beatDue = now
			l.world.SetControl(r.id, contract.RunControl{Stop: &job.Cause{Kind: job.ByNodeLoss, Node: l.hello.Name, Detail: "the cluster had given this run up"}})
		}
		return
	}
	if r.started {
		l.world.Forget(r.id)
	}
	l.keep(r.id.Job, slices.DeleteFunc(l.runs[r.id.Job], func(other *run) bool { return other == r }))
}

// reconcile does what can be done of what is wanted. It is safe to repeat.
func (l *Core) reconcile(now time.Duration, r *run) {
	if r.job == nil || r.stray || r.ended != nil || !r.started && !l.start(now, r) {
		return
	}
	if stopBegins := r.want.Stop != nil && r.terms.Stop == nil; stopBegins || r.want.TimeLimit != r.terms.TimeLimit || r.want.Suspended != r.terms.Suspended || !r.termsKnown {
		r.terms = r.want
		r.termsKnown = true
		l.world.SetControl(r.id, r.want)
	}
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		s := r.steps[id]
		switch {
		case s.end != nil:
		case s.order.Stop != nil && !s.stopped:
			s.started = true
			s.stopped = true
			l.world.StopStep(r.id, id, s.order.Stop)
		case !s.started && s.order.Program != nil && r.want.Stop == nil:
			s.started = true
			l.world.StartStep(r.id, s.order.Step, s.order.Program)
			s.order = protocol.StepAssignment{}
		}
	}
	l.deliverSignals(r)
}

// start reports whether the run could be handed to the launcher.
func (l *Core) start(now time.Duration, r *run) bool {
	switch {
	case r.want.Stop != nil:
		r.ended = &contract.RunResult{Cause: r.want.Stop}
		r.sendAll = true
		l.unsent[r.id.Job] = struct{}{}
		return false
	case len(l.runs[r.id.Job]) > 1: // An earlier attempt is still dying.
		return false
	case r.leased() && l.lease-now < l.setup.Lease/2: // The order may have been held up for any length of time.
		return false
	}
	r.started, r.terms, r.termsKnown = true, r.want, true
	l.world.StartRun(r.job, l.setup.Host, r.want, now-r.startedAt)
	if r.leased() {
		l.world.Renew(r.id, l.lease-now)
	}
	return true
}

// Event takes in news from the launcher.
func (l *Core) Event(now time.Duration, e contract.Event) {
	r := l.find(e.Run)
	if r == nil {
		return
	}
	switch {
	case e.StepEnded != nil:
		r.steps[e.StepEnded.Step] = &step{started: true, end: e.StepEnded}
	case e.Stopping != nil && r.want.Stop == nil:
		r.stopping = e.Stopping
		r.sendAll = true
	case e.Stuck != nil:
		r.stuck = *e.Stuck
		l.beatDue = now
	case e.Ended != nil:
		r.ended = e.Ended
		r.sendAll = true
		if r.stray || r.stuck != "" {
			l.beatDue = now
		}
	}
	l.unsent[e.Run.Job] = struct{}{}
	if r.stray && r.ended != nil {
		l.drop(now, r)
		for _, next := range l.runs[e.Run.Job] {
			l.reconcile(now, next)
		}
	}
}

// Access tells whose a run is, and whether it is too early to look for a step in the launcher.
func (l *Core) Access(id job.Run, stepID job.StepID) (uid uint32, known, early bool) {
	r := l.find(id)
	if r == nil {
		return 0, false, true
	}
	if s := r.steps[stepID]; s != nil {
		return r.uid, true, !s.started && r.ended == nil
	}
	return r.uid, true, stepID >= r.created && r.ended == nil
}

// Running reports whether anything of a run may still write to its output.
func (l *Core) Running(id job.Run) bool {
	r := l.find(id)
	return r != nil && r.ended == nil
}

// newestRun finds the latest started of a user's runs that go on here.
func (l *Core) newestRun(uid uint32) (newest job.Run, found bool) {
	var at time.Duration
	l.eachRun(func(r *run) {
		live := r.started && !r.stray && r.ended == nil && r.stopping == nil && r.want.Stop == nil
		if live && r.uid == uid && (!found || r.startedAt >= at) {
			newest = r.id
			found = true
			at = r.startedAt
		}
	})
	return newest, found
}
