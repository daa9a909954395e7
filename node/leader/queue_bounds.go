package leader

// Every voter keeps the whole queue in memory. This file bounds it, in jobs and in bytes, for each user and for all.

import (
	"slices"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// One user's bounds hold a sweep of 100,000 separate jobs with an environment of 20 kB. The cluster's are twice that.
const (
	maxJobsOfUser  = 125_000
	maxBytesOfUser = 160 << 20
	maxJobs        = 2 * maxJobsOfUser
	maxBytes       = 2 * maxBytesOfUser
)

// A few users must not fill the queue for everyone. So its last tenth is only for those who have under a hundredth of
// what one user may.
const (
	percentOpenToAll   = 90
	percentOfLightUser = 1
)

// boundPercent is how much of the bounds some kind of growth may use.
type boundPercent int

const (
	forNewJobs boundPercent = 100
	// forAcceptedJobs is for steps and updates, which must go on while new jobs are being refused.
	forAcceptedJobs boundPercent = 125
)

// queueBounds is the bounds, and what has been let in under them but is not in the state yet.
type queueBounds struct {
	ofUser, ofCluster state.QueueSize

	proposals []proposedGrowth // The oldest is first.
	// These are the sums of the proposals, by uid and in all.
	proposedBy map[uint32]state.QueueSize
	proposed   state.QueueSize
}

// proposedGrowth is what an entry on its way will add to a user's queue. Entry is its number among the term's.
type proposedGrowth struct {
	entry uint64
	uid   uint32
	size  state.QueueSize
}

func newQueueBounds() queueBounds {
	return queueBounds{
		ofUser:     state.QueueSize{Jobs: maxJobsOfUser, Bytes: maxBytesOfUser},
		ofCluster:  state.QueueSize{Jobs: maxJobs, Bytes: maxBytes},
		proposedBy: map[uint32]state.QueueSize{},
	}
}

func (b *queueBounds) noteProposal(entry uint64, uid uint32, size state.QueueSize) {
	b.proposals = append(b.proposals, proposedGrowth{entry: entry, uid: uid, size: size})
	b.proposedBy[uid] = b.proposedBy[uid].Plus(size)
	b.proposed = b.proposed.Plus(size)
}

// settle drops the proposals up to this entry, whose fate is known.
func (b *queueBounds) settle(entry uint64) {
	for len(b.proposals) > 0 && b.proposals[0].entry <= entry {
		settled := b.proposals[0]
		b.proposals = b.proposals[1:]
		b.proposed = b.proposed.Minus(settled.size)
		b.proposedBy[settled.uid] = b.proposedBy[settled.uid].Minus(settled.size)
		if b.proposedBy[settled.uid] == (state.QueueSize{}) {
			delete(b.proposedBy, settled.uid)
		}
	}
}

// checkRoom refuses more for a user's queue if the state has no room for it.
func (c *Core) checkRoom(user job.User, more state.QueueSize, percent boundPercent) *api.Error {
	own, all := c.state.Queued(user.UID)
	return c.queueBounds.check(user, own, all, more, percent)
}

// checkRoomToSplit bounds the records that a user makes by holding or releasing some of an array's waiting elements.
// A call for whole arrays is never refused, and nor is an admin's.
func (c *Core) checkRoomToSplit(call *activeCall, control *api.JobControl) *api.Error {
	namesElements := slices.ContainsFunc(control.Filter.Refs, func(ref job.Ref) bool { return len(ref.Indexes) > 0 })
	if !namesElements || call.by.Admin {
		return nil
	}
	if _, repeated := c.state.Answered(call.key()); repeated {
		return nil
	}
	return c.checkRoom(call.User, state.QueueSize{Jobs: 1}, forAcceptedJobs)
}

// hasRoomDespiteProposals is like checkRoom, but also counts the entries on their way. Those are counted as if they
// shared nothing with each other, so a lack of room is a reason to wait for them, and not to refuse.
func (c *Core) hasRoomDespiteProposals(user job.User, more state.QueueSize, percent boundPercent) bool {
	b := &c.queueBounds
	own, all := c.state.Queued(user.UID)
	return b.check(user, own.Plus(b.proposedBy[user.UID]), all.Plus(b.proposed), more, percent) == nil
}

// check refuses growth past a bound. What does not grow is never refused, even if it is past its bound already.
func (b *queueBounds) check(user job.User, own, all, more state.QueueSize, percent boundPercent) *api.Error {
	ofUser := percentOf(b.ofUser, int(percent))
	ofCluster := percentOf(b.ofCluster, int(percent))
	light := percentOf(b.ofUser, percentOfLightUser)
	if after := own.Plus(more); after.Jobs > light.Jobs || after.Bytes > light.Bytes {
		ofCluster = percentOf(ofCluster, percentOpenToAll)
	}
	const (
		jobsRemedy  = "wait for some to end, or submit many jobs as one array"
		bytesRemedy = "wait for some to end, or keep data in files and out of scripts and variables"
	)
	switch {
	case more.Jobs > 0 && own.Jobs+more.Jobs > ofUser.Jobs:
		return invalid("%s has %d unfinished jobs, and one user may have %d; %s",
			user.Name, own.Jobs, ofUser.Jobs, jobsRemedy)
	case more.Bytes > 0 && own.Bytes+more.Bytes > ofUser.Bytes:
		return invalid("the scripts, environments and requests of %s's unfinished jobs take %s, this needs %s more, "+
			"and one user may have %s; %s",
			user.Name, job.Bytes(own.Bytes), job.Bytes(more.Bytes), job.Bytes(ofUser.Bytes), bytesRemedy)
	case more.Jobs > 0 && all.Jobs+more.Jobs > ofCluster.Jobs:
		return invalid("the cluster has %d unfinished jobs, %d of them yours, and takes yours only up to %d in all; %s",
			all.Jobs, own.Jobs, ofCluster.Jobs, jobsRemedy)
	case more.Bytes > 0 && all.Bytes+more.Bytes > ofCluster.Bytes:
		return invalid("the scripts, environments and requests of all unfinished jobs take %s, this needs %s more, "+
			"and the cluster takes yours only up to %s in all; %s",
			job.Bytes(all.Bytes), job.Bytes(more.Bytes), job.Bytes(ofCluster.Bytes), bytesRemedy)
	}
	return nil
}

func percentOf(size state.QueueSize, percent int) state.QueueSize {
	return state.QueueSize{Jobs: size.Jobs * percent / 100, Bytes: size.Bytes * percent / 100}
}
