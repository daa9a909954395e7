package sched

import (
	"skerry/job"
)

// sayWhyBlocked explains a reason that has nothing to do with what is free.
func (x *explainer) sayWhyBlocked(d *demand) {
	j := x.job
	switch x.Wait.Reason {
	case HeldByUser:
		x.sayHeldByUser()
	case HeldByAdmin:
		x.say("An admin holds it, and it will not start until one runs `scontrol release %s`.", refText(j))
	case Dependency:
		x.say("It waits for its dependency, %s, so its start is unknown.", j.Request.Dependency.String())
	case DependencyNever:
		x.say("Its dependency, %s, can never be met. Cancel it, or run `scontrol update JobId=%s Dependency=`.",
			j.Request.Dependency.String(), refText(j))
	case DeadlineMissed:
		x.say("It can no longer end by its deadline, %s.", momentText(j.Request.Deadline))
	case Cleaning:
		x.say("It will wait until its last run has left its nodes.")
	case BeginTime:
		x.say("It may not begin until %s.", momentText(x.Wait.Start))
		x.estimateLaterStart(d)
	case Reservation:
		x.say("Its reservation, %s, does not open until %s.", j.Request.Reservation, momentText(x.Wait.Start))
		x.estimateLaterStart(d)
	case ArrayLimit:
		x.say("Its array may run %s at once, so the next starts when one ends. "+
			"`scontrol update JobId=%d ArrayTaskThrottle=N` changes that.",
			job.Counted(j.Array.Limit, "element"), j.Array.ID)
		x.addBlockers(func(other *job.Job) bool { return other.Array != nil && other.Array.ID == j.Array.ID })
	case BadConstraints:
		x.say("It cannot start as things are set up: %v.", x.whyInfeasible(d))
	case CPUBudget, GPUBudget:
		x.sayBudget(d)
	default:
		x.sayLimit(d)
	}
}

func (x *explainer) sayHeldByUser() {
	j := x.job
	if j.Recovered {
		x.say("The cluster was recovered from a backup or an older copy, " +
			"and since then the job may have run or been cancelled.")
		x.say("Look at its output. Then `scontrol release %s` runs it, and `scancel %[1]s` drops it.", refText(j))
		x.say("Before you drop it, clear the dependency of any job that needs its success: " +
			"`scontrol update JobId=ID Dependency=`.")
		return
	}
	if j.NodeFailures > 0 && j.Cause != nil && j.Cause.Node != "" {
		x.say("It has lost %s to its nodes, so see whether it should run again.", job.Counted(j.NodeFailures, "run"))
	}
	x.say("It is held, and will not start until `scontrol release %s`.", refText(j))
}

// estimateLaterStart moves the job's start from when it may begin to when it will also fit.
func (x *explainer) estimateLaterStart(d *demand) {
	if g := x.earliestStart(d, x.Wait.Start.Sub(x.now), true); g != nil {
		x.Wait.Start = x.now.Add(g.start)
		x.Planned = g.allocation
	}
}

// addBlockers names the running jobs that pass a test as being in the way.
func (x *explainer) addBlockers(isInWay func(*job.Job) bool) {
	for _, other := range x.snapshot.Running {
		if other.State.Active() && isInWay(other) {
			x.Blockers = append(x.Blockers, other.ID)
		}
	}
}
