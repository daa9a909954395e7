package sched

import (
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// sayObstacles tells what besides running jobs keeps a job from starting, and what is being done about it.
func (x *explainer) sayObstacles(d *demand) {
	switch x.Wait.Reason {
	case NodesDown:
		x.sayOutOfService(d)
	case Maintenance, NodesReserved:
		if r := x.firstReservationInWay(d); r != nil {
			x.sayReservation(r)
		}
	case Priority:
		x.sayJobsAhead()
		x.sayHigherPartitions(d)
		x.sayShares()
	}
	x.sayGPUStates(d)
	x.sayHeldMemory(d)
	x.sayVictims()
	x.sayKeptCPUs(d)
}

// sayOutOfService lists the job's nodes that are out of service, grouped by why.
func (x *explainer) sayOutOfService(d *demand) {
	var whys []string
	nodesByWhy := map[string][]string{}
	for _, node := range slices.Sorted(slices.Values(x.nodesWithItsDevices(d, d.eligible))) {
		n := &x.nodes[node]
		why := n.Unavailable
		if why == "" && d.usesGPUs() && n.hasGPUOutOfService() {
			why = "some of its GPUs"
		}
		if why == "" {
			continue
		}
		if nodesByWhy[why] == nil {
			whys = append(whys, why)
		}
		nodesByWhy[why] = append(nodesByWhy[why], n.Name)
	}
	if len(whys) == 0 { // It waits only for what sayGPUStates or sayHeldMemory tells of.
		return
	}
	var parts []string
	for _, why := range whys {
		parts = append(parts, fmt.Sprintf("%s (%s)", topology.Compress(nodesByWhy[why]), why))
	}
	x.say("It needs what is out of service: %s.", job.JoinWords(parts, "and"))
}

func (x *explainer) sayReservation(r *job.Reservation) {
	name := "reservation " + r.Name
	if r.Maintenance {
		name = "maintenance " + name
	}
	until := ""
	if !r.End.IsZero() {
		until = " until " + momentText(r.End)
	}
	nodes := topology.Compress(r.Nodes)
	if r.Start.After(x.now) {
		x.say("It would run into %s, which holds %s from %s%s.", name, nodes, momentText(r.Start), until)
	} else {
		x.say("%s holds %s%s.", name, nodes, until)
	}
	if r.Repeat != nil {
		x.say("That reservation repeats %s, so a job must fit between two of its times.", r.Repeat.Every.Text())
	}
}

// sayJobsAhead counts the jobs before this one in the queue, and names those with a planned start.
func (x *explainer) sayJobsAhead() {
	var planned []job.ID
	for _, b := range x.planned {
		planned = append(planned, b.job.ID)
	}
	if len(planned) == 0 {
		return
	}
	ahead := 0
	own := x.outcome.Waits.At(x.stopAt).Priority
	for i, wait := range x.outcome.Waits.All() {
		goesFirst := wait.Priority > own || wait.Priority == own && i < x.stopAt
		if goesFirst && waitsForItsTurn(wait.Reason) {
			ahead += x.snapshot.Pending[i].Elements()
		}
	}
	x.say("It is behind %s, and may not delay %s, for which room is kept.",
		job.Counted(max(1, ahead), "waiting job"), x.snapshot.jobsText(sortedIDs(planned)))
}

// sayVictims names the jobs that are being preempted for this one, or are about to be.
func (x *explainer) sayVictims() {
	var victims []job.ID
	for _, j := range x.snapshot.Running {
		isChosen := slices.Contains(x.outcome.Preempt, Preemption{Victim: j.Run(), For: x.job.ID})
		isStopping := j.State == job.Completing && preemptedFor(j) == x.job.ID
		if isChosen || isStopping {
			victims = append(victims, j.ID)
		}
	}
	if len(victims) > 0 {
		x.say("To make room, skerry is preempting %s.", x.snapshot.jobsText(victims))
	}
}

// sayKeptCPUs tells if the job would fit now but for the CPUs that are kept for idle GPUs.
func (x *explainer) sayKeptCPUs(d *demand) {
	if !d.keepsCPUsForGPUs || x.fits(d, x.fromNow(soon)) {
		return
	}
	keepingNone := *d
	keepingNone.keepsCPUsForGPUs = false
	if x.fits(&keepingNone, x.fromNow(soon)) {
		x.say("Some of the free CPUs are kept for jobs that use the idle GPUs.")
	}
}
