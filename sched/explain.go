package sched

// The files explain*.go put into words why a job waits, for `skerry why` and `sbatch --test-only`.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Explanation is why a job waits, in full.
type Explanation struct {
	Wait job.Wait `json:"wait"`
	// Lines are a few plain sentences: the need, what stands in the way, the start, and what would start now.
	Lines    []string        `json:"lines"`
	Islands  []IslandOutlook `json:"islands,omitzero"`
	Blockers []job.ID        `json:"blockers,omitzero"`
	// Planned and Partition are where it would run, when that is known.
	Planned   job.Allocation `json:"planned,omitzero"`
	Partition string         `json:"partition,omitzero"`
}

// explainer builds one job's Explanation.
type explainer struct {
	Explanation
	// The embedded pass is stopped just before the job's turn, so its timeline is what the job meets.
	*pass
	// outcome is the plan of a whole pass, which has then planned ahead as far as the job.
	outcome *Plan
	job     *job.Job
}

// Explain says why a job waits, what is in its way and when it should start. It is empty if the job does not wait.
func Explain(now time.Time, s Snapshot, id job.ID) Explanation {
	index := findJob(s.Pending, id)
	if index < 0 {
		return Explanation{}
	}
	whole := newPass(now, s)
	whole.placements = map[int]Start{}
	whole.run()
	plannedThatFar := true
	if waitsForItsTurn(whole.plan.Waits.At(index).Reason) {
		plannedThatFar = whole.planAhead(index)
	}
	whole.releaseBuffers()

	x := &explainer{pass: newPass(now, s), outcome: &whole.plan, job: s.Pending[index]}
	x.Wait = whole.plan.Waits.At(index)
	x.Planned = whole.placements[index].Allocation
	x.Partition = whole.placements[index].Partition
	x.stopAt = index
	x.run()
	x.explain(plannedThatFar)
	x.releaseBuffers()
	return x.Explanation
}

func (x *explainer) explain(plannedThatFar bool) {
	demands, refused := x.demandsOf(x.now, x.job)
	if len(demands) == 0 {
		x.say("It cannot start as things are set up: %v.", refused.err)
		return
	}
	planned := slices.IndexFunc(demands, func(d *demand) bool { return d.partition.Name == x.Partition })
	d := demands[max(0, planned)]
	x.Partition = d.partition.Name
	if x.Wait.Reason == Priority { // A pass does not look closely at the jobs far back.
		if reason := x.diagnose(d, nil); reason != Resources && len(demands) == 1 {
			x.Wait.Reason = reason
		}
	}
	x.sayNeed(d)
	if len(x.job.Avoid) > 0 {
		x.say("It keeps off %s, where its paths could not be used; see `skerry status`.",
			topology.Compress(x.job.Avoid))
	}
	switch reason := x.Wait.Reason; {
	case reason == "":
		x.say("It can start now, on %s.", topology.Compress(x.Planned.Nodes()))
	case reason == Priority && x.mustLeaveRoom(x.job, d):
		x.sayRoomKept()
	case waitsForItsTurn(reason) || reason == NodesDown:
		x.sayIslands(d)
		x.sayClusterPools(d)
		x.sayObstacles(d)
		if text := x.noGapText(demands); text != "" {
			x.say("%s.", text)
		} else {
			x.sayStart(plannedThatFar)
		}
		x.sayAlternatives(d)
	default:
		x.sayWhyBlocked(d)
	}
	x.sayWorkstations(d)
}

// say adds a sentence, and gives it a capital.
func (x *explainer) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	x.Lines = append(x.Lines, strings.ToUpper(line[:1])+line[1:])
}

// member is the job's owner in its account.
func (x *explainer) member() *member {
	index := x.memberOf(x.job)
	return &x.members[index]
}

func (x *explainer) sayNeed(d *demand) {
	nodes := job.Counted(d.minNodes, "node")
	if d.Exclusive == job.ExclusiveNode {
		nodes = job.Counted(d.minNodes, "whole node")
	}
	if d.maxNodes > d.minNodes {
		nodes += " or more"
	}
	if len(d.Nodes) > 0 {
		nodes += " (with " + topology.Compress(d.Nodes) + ")"
	}
	if d.maxNodes > 1 && len(x.islands) > 1 && !d.SpanIslands {
		nodes += " in one island"
	}
	if d.maxSwitches < many {
		nodes += " under at most " + switchesText(d.maxSwitches)
	}
	length := "for " + timeText(d.limit)
	if d.limit == never {
		length = "with no time limit"
	}
	need := Need(x.job)
	x.say("It needs %s on %s of partition %s, %s.", need.Text(), nodes, d.partition.Name, length)
	if terms := d.gpuTermsText(); terms != "" && d.usesGPUs() {
		x.say("It takes only GPUs%s.", terms)
	}
}

func (x *explainer) sayStart(plannedThatFar bool) {
	withoutLimit := filter(x.Blockers, func(id job.ID) bool {
		at := findJob(x.snapshot.Running, id)
		return at >= 0 && expectedEnd(x.now, x.snapshot.Running[at]) == never
	})
	switch {
	case !x.Wait.Start.IsZero():
		x.say("It should start at %s (in %s) on %s, or sooner if jobs end early.",
			momentText(x.Wait.Start), timeText(x.Wait.Start.Sub(x.now)), topology.Compress(x.Planned.Nodes()))
	case x.Wait.Reason == NodesDown:
		x.say("Its start is unknown until enough of that is back.")
	case !plannedThatFar:
		x.say("Its start is unknown, because too many jobs are ahead of it to plan that far.")
	case len(withoutLimit) > 0:
		x.say("Its start is unknown, because there is no time limit in force on %s.",
			x.snapshot.jobsText(withoutLimit))
	default:
		x.say("Its start is unknown, because what is ahead of it has no known end.")
	}
}

// sortedIDs sorts a list in place, and returns it without repeats.
func sortedIDs(ids []job.ID) []job.ID {
	slices.Sort(ids)
	return slices.Compact(ids)
}
