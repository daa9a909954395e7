package leader

// The calls in this file need no decision by the leader. Apply checks who may do what to which job.

import (
	"time"

	"skerry/node/api"
	"skerry/node/state"
)

// control holds, releases, requeues, suspends or resumes jobs.
func (c *Core) control(now time.Time, call *activeCall, control *api.JobControl) {
	if err := checkFilter(&control.Filter); err != nil {
		call.fail(err)
		return
	}
	adminsOnly := control.Verb == api.Suspend || control.Verb == api.Resume
	if adminsOnly && !call.requireAdmin("suspend and resume jobs") {
		return
	}
	if err := c.checkRoomToSplit(call, control); err != nil {
		call.fail(err)
		return
	}
	c.proposeFor(now, call, state.Entry{Controlled: control}, call.replyChanged)
}

// release ends the job of an srun or salloc whose command has exited.
func (c *Core) release(now time.Time, call *activeCall, released *api.Released) {
	c.proposeFor(now, call, state.Entry{Released: released}, call.replyDone)
}
