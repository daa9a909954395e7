package leader

import (
	"slices"
	"syscall"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxSignal is the highest signal number of Linux.
const maxSignal = 64

// maxAbandoned bounds srun's reason, which every step that it stops carries to its nodes.
const maxAbandoned = 200

func (l *Core) cancel(now time.Time, c *call, request *api.Cancellation) {
	if !c.checkFilter(&request.Filter) {
		return
	}
	if request.Signal < 0 || request.Signal > maxSignal {
		c.fail(invalid("there is no signal %d", request.Signal))
		return
	}
	var e state.Entry
	// As in Slurm, KILL also cancels. The cancel goes first, so that the record says why the job died.
	kills := request.Signal == int(syscall.SIGKILL) && !request.Batch
	if request.Signal == 0 || kills {
		e.Cancelled = new(request.Filter)
		e.Abandoned = request.Abandoned[:min(len(request.Abandoned), maxAbandoned)]
	}
	if kills {
		request.Full = true
		request.Filter.States = statesAfterCancel(&request.Filter)
	}
	switch {
	case request.Signal == 0:
		l.carryOut(now, c, e, c.replyChanged)
	case l.state.Format >= 2:
		e.Signalled = request
		l.carryOut(now, c, e, c.replyChanged)
	case kills: // The cancel is in the log, and ends the job even if this signal is lost.
		l.carryOut(now, c, e, func(a state.Answer) {
			l.signalDirectly(now, c, request, func(api.Changed) {})
			c.replyChanged(a)
		})
	default:
		l.signalDirectly(now, c, request, func(changed api.Changed) { c.reply(changed) })
	}
}

// statesAfterCancel lists the states in which the jobs that a filter has just cancelled still have processes.
func statesAfterCancel(f *api.JobFilter) []job.State {
	if len(f.States) > 0 && !slices.ContainsFunc(f.States, job.State.Active) {
		return f.States
	}
	if slices.ContainsFunc(f.Refs, func(ref job.Ref) bool { return ref.Step != nil }) {
		return []job.State{job.Running, job.Completing}
	}
	return []job.State{job.Completing}
}

// A log of format 1 cannot hold a signal. Until every node is upgraded, a signal goes straight to the nodes,
// and its sender hears of success only when all of them have it.

// directSignalTimeout ends the wait for the nodes before the caller's daemon would repeat the call.
const directSignalTimeout = 3 * time.Second

// directSignal is a request that waits for its nodes.
type directSignal struct {
	first, last uint64 // The numbers of its SignalOrders.
	deadline    time.Time
	changed     api.Changed
	answer      func(api.Changed)
}

func (l *Core) signalDirectly(now time.Time, c *call, request *api.Cancellation, answer func(api.Changed)) {
	first := l.signalsSent + 1
	changed := l.state.Each(&request.Filter, c.by, func(j *job.Job, step *job.StepID) *api.Error {
		signal, err := state.SignalFor(request, j, step)
		if err != nil {
			return err
		}
		for _, share := range j.Allocation {
			if !share.Released {
				l.signalsSent++
				k := l.link(now, share.Node)
				k.signals = append(k.signals, protocol.DirectSignal{Number: l.signalsSent, Run: j.Run(), Signal: signal})
				l.unsent[share.Node] = struct{}{}
			}
		}
		return nil
	})
	l.directSignals = append(l.directSignals, directSignal{
		first: first, last: l.signalsSent, deadline: now.Add(directSignalTimeout), changed: changed, answer: answer,
	})
	l.settleDirectSignals(now)
}

// settleDirectSignals answers the requests whose signals have all arrived, and gives up on those that are overdue.
func (l *Core) settleDirectSignals(now time.Time) {
	l.directSignals = slices.DeleteFunc(l.directSignals, func(d directSignal) bool {
		ours := func(o protocol.DirectSignal) bool { return d.first <= o.Number && o.Number <= d.last }
		var missing []string
		for name, k := range l.links {
			if slices.ContainsFunc(k.signals, ours) {
				missing = append(missing, name)
			}
		}
		if len(missing) > 0 && now.Before(d.deadline) {
			return false
		}
		if len(missing) > 0 {
			for _, name := range missing {
				k := l.links[name]
				k.signals = slices.DeleteFunc(slices.Clone(k.signals), ours)
			}
			refusal := l.needsUpgrade("the signal may not have reached " + slices.Min(missing) + ", and keeping it until that answers")
			d.changed.Failures = append(d.changed.Failures, refusal)
		}
		d.answer(d.changed)
		return true
	})
}
