package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch"
	"skerry/node/leader"
	"skerry/node/state"
)

// maxFacts keeps one report, and so one entry of the log, small. The rest follows with the next.
const maxFacts = 500

// watch is a user's process whose end the leader wants to hear of.
type watch struct {
	process   job.Process
	stop      func()
	departure *state.Departure
	sent      time.Duration
	sendAll   bool
}

func (l *Logic) setWatches(id job.ID, wanted []job.Process) {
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
	if l.watches[id] = watches; len(watches) == 0 {
		delete(l.watches, id)
	}
}

// Departed takes in the end of a watched process.
func (l *Logic) Departed(d state.Departure) {
	for _, w := range l.watches[d.Job] {
		if w.process == d.Process && w.departure == nil {
			w.departure, w.sendAll, l.unsent[d.Job] = &d, true, struct{}{}
		}
	}
}

// resend queues the facts that went out at least that long ago.
func (l *Logic) resend(now, age time.Duration) {
	for id, runs := range l.runs {
		for _, r := range runs {
			if now-r.sent >= age {
				r.sendAll, l.unsent[id] = true, struct{}{}
			}
		}
	}
	for id, watches := range l.watches {
		for _, w := range watches {
			if w.departure != nil && now-w.sent >= age {
				w.sendAll, l.unsent[id] = true, struct{}{}
			}
		}
	}
}

func (l *Logic) addFacts(now time.Duration, report *leader.Report) {
	for _, id := range slices.Sorted(maps.Keys(l.unsent)) {
		if len(report.Events)+len(report.Departures) >= maxFacts {
			return
		}
		delete(l.unsent, id)
		for _, w := range l.watches[id] {
			if w.sendAll {
				report.Departures, w.sent, w.sendAll = append(report.Departures, *w.departure), now, false
			}
		}
		for _, r := range l.runs[id] {
			if !r.stray {
				report.Events = r.appendFacts(now, report.Events)
			}
		}
	}
}

// appendFacts never lets a run's end travel without its steps' results, which the leader would otherwise make up.
func (r *run) appendFacts(now time.Duration, events []launch.Event) []launch.Event {
	before := len(events)
	if r.sendAll && r.stopping != nil {
		events = append(events, launch.Event{Run: r.id, Stopping: r.stopping})
	}
	repeats := false
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		if s := r.steps[id]; s.end != nil && (r.sendAll || !s.sent) {
			events, s.sent = append(events, launch.Event{Run: r.id, StepEnded: s.end}), true
		} else if s.end != nil {
			repeats = true
		}
	}
	if r.sendAll && r.ended != nil {
		events = append(events, launch.Event{Run: r.id, Ended: r.ended})
	}
	if len(events) > before && !repeats { // New facts must not put off the repeat of older ones.
		r.sent = now
	}
	r.sendAll = false
	return events
}
