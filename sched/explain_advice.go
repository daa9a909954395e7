package sched

import (
	"cmp"
	"fmt"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

// sayAlternatives names the nearest requests, each with one option changed, that would start now.
func (x *explainer) sayAlternatives(d *demand) {
	if x.backfilling && !x.policy.Order.backfills() {
		return
	}
	var changes []string
	if w, placement := x.placeNow(d, time.Minute); placement != nil && w.to < d.shortest {
		changes = append(changes, "--time="+timeText(advisedTime(w.to)))
	} else if r := x.firstReservationInWay(d); r != nil && r.Start.Sub(x.now) >= time.Minute {
		x.say("It could run before the reservation with --time=%s or less, if nodes came free in time.",
			timeText(advisedTime(r.Start.Sub(x.now))))
	}
	for _, o := range x.lowerableOptions(d) {
		value := arith.Largest(1, o.value-1, func(value int) bool {
			return x.wouldStart(d, func(s *job.Shape) { o.set(s, value) })
		})
		if value > 0 {
			changes = append(changes, fmt.Sprintf(o.format, value))
		}
	}
	if !d.SpanIslands && x.wouldStart(d, func(s *job.Shape) { s.SpanIslands = true }) {
		changes = append(changes, "--span-islands")
	}
	if d.GPUType != "" && x.wouldStart(d, func(s *job.Shape) { s.GPUType = "" }) {
		changes = append(changes, "any type of GPU")
	}
	if d.Exclusive != "" && x.wouldStart(d, func(s *job.Shape) { s.Exclusive = "" }) {
		changes = append(changes, "no --exclusive")
	}
	// If it fits unchanged, the pass has only not reached it, and no change would help.
	if len(changes) > 0 && !x.wouldStart(d, func(*job.Shape) {}) {
		x.say("It would start now with %s.", job.JoinWords(changes, "or"))
	}
}

// wouldStart reports whether the job would start at its turn, in the demand's partition, if its shape were changed.
func (x *explainer) wouldStart(d *demand, change func(*job.Shape)) bool {
	trial := *x.job
	change(trial.Request.EditShape())
	changed, refused := x.demandOf(x.now, &trial, d.partition.Name)
	if refused != nil {
		return false
	}
	w, placement := x.placeNow(changed, changed.shortest)
	g, _ := x.grantWithinQuota(x.member().quota, changed, w, placement)
	return g != nil
}

// lowerable is an option with a number, of which a smaller one might let the job start.
type lowerable struct {
	format string
	value  int // It is zero if the job has not given the option.
	set    func(s *job.Shape, value int)
}

func (c *Cluster) lowerableOptions(d *demand) (options []lowerable) {
	add := func(format string, value int, set func(*job.Shape, int)) {
		options = append(options, lowerable{format: format, value: value, set: set})
	}
	add("--nodes=%d", d.MinNodes, func(s *job.Shape, nodes int) {
		s.MinNodes = nodes
		s.MaxNodes = nodes
	})
	add("--ntasks=%d", d.Tasks, func(s *job.Shape, tasks int) { s.Tasks = tasks })
	if d.Tasks == 0 { // Beside --ntasks, fewer on each node would only need more nodes.
		add("--ntasks-per-node=%d", d.TasksPerNode, func(s *job.Shape, tasks int) { s.TasksPerNode = tasks })
	}
	add("--cpus-per-task=%d", d.CPUsPerTask, func(s *job.Shape, cpus int) { s.CPUsPerTask = cpus })
	add("--gpus=%d", d.GPUs, func(s *job.Shape, gpus int) { s.GPUs = gpus })
	add("--gpus-per-node=%d", d.GPUsPerNode, func(s *job.Shape, gpus int) { s.GPUsPerNode = gpus })
	gpuMemory := d.Resources.Of(job.GPUMemory)
	add("--gpu-mem=%dM", int(job.Bytes(gpuMemory).MiB()), func(s *job.Shape, mebibytes int) {
		change := int64(mebibytes)*int64(topology.MiB) - gpuMemory
		s.Resources = s.Resources.Plus(job.Quantity{Resource: job.GPUMemory, Amount: change})
	})
	add("--mem-per-cpu=%dM", int(d.MemPerCPU.MiB()), func(s *job.Shape, mebibytes int) {
		s.MemPerCPU = job.Bytes(mebibytes) * topology.MiB
	})
	if d.MemPerCPU+d.MemPerGPU == 0 { // A job that names no memory may do with less than its default.
		add("--mem=%dM", int(cmp.Or(d.MemPerNode, c.total.Memory).MiB()), func(s *job.Shape, mebibytes int) {
			s.MemPerNode = job.Bytes(mebibytes) * topology.MiB
			s.AllMemory = false
		})
	}
	return options
}

// advisedTime rounds down to whole minutes, with a margin, so that the advice still holds when it is followed.
func advisedTime(available time.Duration) time.Duration {
	const timeToAct = 10 * time.Second
	return max(time.Minute, (available - timeToAct).Truncate(time.Minute))
}
