package leader

import (
	"slices"
	"syscall"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

const (
	// maxSignal is the highest signal number of Linux.
	maxSignal = 64
	// maxAbandoned bounds srun's reason for giving up, which every step that it stops carries to its nodes.
	maxAbandoned = 200
	// maxMessage bounds the bytes of `scontrol notify`, which stay in the state until the job's nodes have them.
	maxMessage = 256
)

// cancel is scancel: it ends jobs or steps, or signals them.
func (c *Core) cancel(now time.Time, call *activeCall, request *api.Cancellation) {
	if err := checkFilter(&request.Filter); err != nil {
		call.fail(err)
		return
	}
	switch {
	case request.Message != "":
		call.fail(invalid("a message is sent with the call %q", api.Notify))
	case request.Signal < 0 || request.Signal > maxSignal:
		call.fail(invalid("there is no signal %d", request.Signal))
	case request.Signal == 0:
		c.proposeFor(now, call, cancelEntry(request), call.replyChanged)
	case request.Signal == int(syscall.SIGKILL) && !request.Batch:
		c.kill(now, call, request)
	case c.state.Format >= 2:
		c.proposeFor(now, call, state.Entry{Signalled: request}, call.replyChanged)
	default:
		c.signalDirectly(now, call, request, func(changed api.Changed) { call.reply(changed) })
	}
}

// notify is `scontrol notify`. Its message takes the way of a signal, and so is shown once whatever fails meanwhile.
func (c *Core) notify(now time.Time, call *activeCall, message *api.Message) {
	request := &api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{message.Job}}, Message: message.Text}
	err := checkFilter(&request.Filter)
	switch {
	case err != nil:
		call.fail(err)
	case message.Text == "" || len(message.Text) > maxMessage:
		call.fail(invalid("the message has %d bytes; write one of 1 to %d", len(message.Text), maxMessage))
	case c.state.Format < 2:
		call.fail(c.needsUpgrade("scontrol notify"))
	default:
		c.proposeFor(now, call, state.Entry{Signalled: request}, call.replyChanged)
	}
}

func cancelEntry(request *api.Cancellation) state.Entry {
	abandoned := request.Abandoned[:min(len(request.Abandoned), maxAbandoned)]
	return state.Entry{Cancelled: new(request.Filter), Abandoned: abandoned}
}

// kill sends KILL and, as in Slurm, cancels too. The cancel is applied first, so that the record says why the job died.
func (c *Core) kill(now time.Time, call *activeCall, request *api.Cancellation) {
	entry := cancelEntry(request)
	signal := *request
	signal.Full = true
	signal.Filter.States = statesAfterCancel(&request.Filter)
	if c.state.Format >= 2 {
		entry.Signalled = &signal
		c.proposeFor(now, call, entry, call.replyChanged)
		return
	}
	// The cancel is in the log, and ends the job even if the direct signal is lost.
	c.proposeFor(now, call, entry, func(answer state.Answer) {
		c.signalDirectly(now, call, &signal, func(api.Changed) {})
		call.replyChanged(answer)
	})
}

// statesAfterCancel lists the states in which the jobs that a filter has just cancelled still have processes.
func statesAfterCancel(filter *api.JobFilter) []job.State {
	if len(filter.States) > 0 && !slices.ContainsFunc(filter.States, job.State.Active) {
		return filter.States // It picks no job that has processes.
	}
	if slices.ContainsFunc(filter.Refs, func(ref job.Ref) bool { return ref.Step != nil }) {
		return []job.State{job.Running, job.Completing} // A job goes on when one of its steps is cancelled.
	}
	return []job.State{job.Completing}
}
