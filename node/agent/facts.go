package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// watch is a user's process whose end the leader wants to hear of.
type watch struct {
	process   job.Process
	stop      func()
	departure *state.ProcessExit
	sent      time.Duration
	sendAll   bool
}

func (l *Core) setWatches(id job.ID, wanted []job.Process) {
	watches := slices.DeleteFunc(l.watches[id], func(w *watch) bool {
		unwanted := !slices.Contains(wanted, w.process)
		if unwanted {
			w.stop()
		}
		return unwanted
	})
	for _, p := range wanted {
		if !slices.ContainsFunc(watches, func(w *watch) bool { return w.process == p }) {
			watches = append(watches, &watch{process: p, stop: l.world.Watch(id, p)})
		}
	}
	l.watches[id] = watches
	if len(watches) == 0 {
		delete(l.watches, id)
	}
}

// ProcessExited takes in the end of a watched process.
func (l *Core) ProcessExited(d state.ProcessExit) {
	for _, w := range l.watches[d.Job] {
		if w.process == d.Process && w.departure == nil {
			w.departure = &d
			w.sendAll = true
			l.unsent[d.Job] = struct{}{}
		}
	}
}

// resend queues the facts that went out at least that long ago.
func (l *Core) resend(now, age time.Duration) {
	for id, runs := range l.runs {
		for _, r := range runs {
			if now-r.sent >= age {
				r.sendAll = true
				l.unsent[id] = struct{}{}
			}
		}
	}
	for id, watches := range l.watches {
		for _, w := range watches {
			if w.departure != nil && now-w.sent >= age {
				w.sendAll = true
				l.unsent[id] = struct{}{}
			}
		}
	}
}

// addFacts fills a report up to the budget of a message. The rest follows with the next.
func (l *Core) addFacts(now time.Duration, report *protocol.NodeReport) {
	budget := protocol.MessageBudget
	for _, id := range slices.Sorted(maps.Keys(l.unsent)) {
		if budget <= 0 {
			return
		}
		delete(l.unsent, id)
		for _, w := range l.watches[id] {
			if w.sendAll {
				report.ProcessExits = append(report.ProcessExits, *w.departure)
				w.sent = now
				w.sendAll = false
				budget -= wire.Size(w.departure)
			}
		}
		for _, r := range l.runs[id] {
			if !r.stray {
				r.addDelivery(report)
				r.addEvents(now, report, &budget)
			}
		}
	}
}

// addEvents never lets a run's end travel without its steps' results, which the leader would otherwise make up.
// What the budget leaves out goes when the run's facts are repeated, by when the first are acknowledged.
func (r *run) addEvents(now time.Duration, report *protocol.NodeReport, budget *int) {
	added := false
	add := func(e contract.Event) {
		e.Run = r.id
		report.Events = append(report.Events, e)
		*budget -= wire.Size(e)
		added = true
	}
	if r.sendAll && r.stopping != nil {
		add(contract.Event{Stopping: r.stopping})
	}
	leftOut := false
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		switch s := r.steps[id]; {
		case s.end == nil:
		case s.sent && !r.sendAll, added && *budget <= 0:
			leftOut = true
		default:
			add(contract.Event{StepEnded: s.end})
			s.sent = true
		}
	}
	if r.sendAll && r.ended != nil && !leftOut {
		add(contract.Event{Ended: r.ended})
		if !r.started {
			report.NotStarted = append(report.NotStarted, r.id)
		}
	}
	if added && !leftOut { // New facts must not put off the repeat of older ones.
		r.sent = now
	}
	r.sendAll = false
}
