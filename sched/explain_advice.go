package sched

import (
	"cmp"
	"fmt"
	"time"

	"skerry/job"
	"skerry/topology"
)

// sayAlternatives names the nearest requests, each with one option changed, that would start now.
func (x *explainer) sayAlternatives(d *demand) {
	if x.backfilling && !x.backfills() {
		return
	}
	q := x.users[x.userOf(x.job)].quota
	starts := func(change func(*job.Shape)) bool {
		trial := *x.job
		change(&trial.Request.Shape)
		other, refused := x.demandOf(x.now, &trial, d.partition.Name)
		if refused != nil {
			return false
		}
		v, spots := x.longestNow(other, other.shortest)
		g, _ := x.within(q, other, v, spots)
		return g != nil
	}
	var options []string
	if v, spots := x.longestNow(d, time.Minute); spots != nil && v.to < d.shortest {
		options = append(options, "--time="+timeText(roundedDown(v.to)))
	} else if r := x.obstructing(d); r != nil && r.Start.Sub(x.now) >= time.Minute {
		x.say("It could run before the reservation with --time=%s or less, if nodes came free in time.", timeText(roundedDown(r.Start.Sub(x.now))))
	}
	lower := func(format string, from int, set func(*job.Shape, int)) {
		if n := largest(1, from-1, func(n int) bool { return starts(func(s *job.Shape) { set(s, n) }) }); n > 0 {
			options = append(options, fmt.Sprintf(format, n))
		}
	}
	lower("--nodes=%d", d.MinNodes, func(s *job.Shape, n int) {
		s.MinNodes = n
		s.MaxNodes = n
	})
	lower("--ntasks=%d", d.Tasks, func(s *job.Shape, n int) { s.Tasks = n })
	lower("--ntasks-per-node=%d", d.TasksPerNode*flag(d.Tasks == 0), func(s *job.Shape, n int) { s.TasksPerNode = n })
	lower("--cpus-per-task=%d", d.CPUsPerTask, func(s *job.Shape, n int) { s.CPUsPerTask = n })
	lower("--gpus=%d", d.GPUs, func(s *job.Shape, n int) { s.GPUs = n })
	lower("--gpus-per-node=%d", d.GPUsPerNode, func(s *job.Shape, n int) { s.GPUsPerNode = n })
	lower("--mem-per-cpu=%dM", int(d.MemPerCPU.MiB()), func(s *job.Shape, n int) { s.MemPerCPU = job.Bytes(n) * topology.MiB })
	if d.MemPerCPU+d.MemPerGPU == 0 {
		lower("--mem=%dM", cmp.Or(int(d.MemPerNode.MiB()), int(x.total.Memory.MiB())), func(s *job.Shape, n int) {
			s.MemPerNode = job.Bytes(n) * topology.MiB
			s.AllMemory = false
		})
	}
	if !d.SpanIslands && starts(func(s *job.Shape) { s.SpanIslands = true }) {
		options = append(options, "--span-islands")
	}
	if d.Exclusive != "" && starts(func(s *job.Shape) { s.Exclusive = "" }) {
		options = append(options, "no --exclusive")
	}
	if len(options) > 0 && !starts(func(*job.Shape) {}) {
		x.say("It would start now with %s.", joinWords(options, "or"))
	}
}

// roundedDown gives whole minutes, so that the advice still holds when it is followed.
func roundedDown(limit time.Duration) time.Duration {
	return max(time.Minute, (limit - 10*time.Second).Truncate(time.Minute))
}
