package sched

// This file runs a scenario's passes and steps, and prints what they decide.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched/step"
	"skerry/topology"
)

func idsText(ids []int) string {
	return job.IndexesOf(slices.Clone(ids)).String()
}

// pass prints starts as NODE:TASKS/CPUS, with `ids` in full, and nothing with `quiet`.
func (s *script) pass(o options) {
	plan := Pass(s.now, s.snapshot())
	ids := o.on("ids")
	before := *s.world
	started := s.commit(plan)
	if o.on("quiet") {
		return
	}
	for _, j := range started {
		var parts []string
		for i := range j.Allocation {
			parts = append(parts, allocText(&j.Allocation[i], ids))
		}
		if j.Request.TimeLimit != j.TimeLimit {
			parts = append(parts, "for "+timeText(j.TimeLimit))
		}
		s.print("%s starts on %s", j.Label(), strings.Join(parts, " "))
	}
	for _, p := range plan.Preempt {
		s.print("%d is preempted for %d", p.Victim.Job, p.For)
	}
	after := s.pending
	s.pending = before.pending
	s.printWaits(plan.Waits)
	s.pending = after
	if wake := plan.Wake.Sub(s.now); !plan.Wake.IsZero() && wake < 24*time.Hour {
		s.print("wake in %v", wake)
	}
}

func allocText(alloc *job.NodeAlloc, withIDs bool) string {
	text := fmt.Sprintf("%s:%d/%d", alloc.Node, alloc.Tasks, len(alloc.CPUs))
	if withIDs {
		text += " cpus=" + idsText(alloc.CPUs) + labelled("idle", idsText(alloc.Idle)) + " mem=" + alloc.Memory.String()
		if alloc.Asked != nil {
			text += fmt.Sprintf(" asked=%s,%s", idsText(alloc.Asked.CPUs), alloc.Asked.Memory)
		}
	}
	text += labelled("gpus", idsText(alloc.GPUs))
	for _, q := range alloc.Amount().Others {
		text += " (" + q.Resource.Text(q.Amount) + ")"
	}
	return text
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return " " + label + "=" + text
}

// printWaits folds the jobs that wait alike into one line.
func (s *script) printWaits(waits Waits) {
	var texts []string
	ids := map[string][]int{}
	for i, w := range waits.All() {
		text := string(w.Reason)
		if !w.Start.IsZero() {
			text += fmt.Sprintf(", in %v", w.Start.Sub(s.now).Round(time.Second))
			text += labelled("nodes", topology.Compress(w.Nodes))
		}
		if w.Reason != "" {
			ids[text] = append(ids[text], int(s.pending[i].ID))
			if len(ids[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	for _, text := range texts {
		s.print("%s waits: %s", idsText(ids[text]), text)
	}
}

// step prints each alloc as NODE:RANKS. The step stays live if it says `keep`.
func (s *script) step(j *job.Job, o options) {
	yes := func(key string) bool { return o.text(key) == "yes" }
	r := job.StepRequest{
		Shape: o.shape(), NoGPUs: o.on("no-gpus"), Relative: optional(o, "relative", o.number),
		Exact: optional(o, "exact", yes), Overlap: optional(o, "overlap", yes),
	}
	if o.on("launcher") {
		r.Launcher = &job.Launcher{}
	}
	if o.on("pty") {
		r.Options.Terminal = &job.Terminal{}
	}
	keep := o.on("keep")
	planned, blockedBy, err := step.Plan(s.snapshot().Cluster, j, r)
	switch {
	case err != nil:
		s.print("refused: %v", err)
		return
	case planned == nil:
		s.print("waits for steps %v", blockedBy)
		return
	case !step.Fits(j, planned):
		s.print("Fits disagrees")
	}
	var parts []string
	for _, alloc := range planned.Allocs {
		text := fmt.Sprintf("%s:%s cpus=%s", alloc.Node, idsText(alloc.Ranks), idsText(alloc.CPUs))
		text += labelled("gpus", idsText(alloc.GPUs))
		if alloc.Memory > 0 {
			text += " mem=" + alloc.Memory.String()
		}
		parts = append(parts, text)
	}
	s.print("%s", strings.Join(parts, " | "))
	if keep {
		planned.ID = job.StepID(len(j.Steps))
		planned.State = job.Running
		j.Steps = append(j.Steps, planned)
		if step.Fits(j, new(*planned)) != planned.Overlap {
			s.print("Fits lets it be booked twice")
		}
	}
}
