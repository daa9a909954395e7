package job

// This file interprets a Cause of the kind ByMemory. The right advice depends on which limit was reached: the node's
// real memory, all that the node offers to jobs, or a limit that an option can raise.

import (
	"cmp"
	"fmt"

	"skerry/topology"
)

// WantsMoreMemory reports whether the cause is a kill that the job would have avoided by asking for more memory.
// It accepts nil.
func (c *Cause) WantsMoreMemory(j *Job) bool {
	if c == nil || c.Kind != ByMemory {
		return false
	}
	return !c.StepLimit && !c.nodeWasFull() && !c.hadWholeNode(j)
}

// nodeWasFull reports whether the kill was for a limit above the job's. Older releases did not record that, so in
// their causes a peak well short of the limit stands for it.
func (c *Cause) nodeWasFull() bool {
	wellShortOfLimit := c.Peak > 0 && c.Peak < c.Limit/2
	return c.NodeFull || c.Limit == 0 || wellShortOfLimit
}

// hadWholeNode reports whether the limit was all that the node offers, which no option can raise.
func (c *Cause) hadWholeNode(j *Job) bool {
	shape := j.Request.Shape()
	if c.StepLimit {
		return false
	}
	if shape.AllMemory {
		return true
	}
	alloc := j.Allocation.On(c.Node)
	if shape.Exclusive != ExclusiveNode || alloc == nil {
		return false
	}
	// An exclusive job whose limit is no more than it asked for could still have asked for more.
	return alloc.Asked == nil || c.Limit > alloc.Asked.Memory
}

// describeMemoryKill says what was killed, at which limit, and what to do about it.
func (c *Cause) describeMemoryKill(j *Job) string {
	killed := cmp.Or(c.Process, "a process") + " was killed"
	switch {
	case c.Survived:
		killed = "a process reached a brief peak of " + c.Peak.String()
	case c.Peak > 0:
		killed += " at a peak of " + c.Peak.String()
	}
	if c.nodeWasFull() && j.Allocation.IsUncappedOn(c.Node) {
		return killed + " because the node had none left, and the job had booked none; give --mem, to have it kept"
	}
	if c.nodeWasFull() {
		return killed + " because the node itself had none left; " +
			"run the job again, and have an admin set the node's memory to what it can really give"
	}
	if c.hadWholeNode(j) {
		return fmt.Sprintf("%s, against the %s that the node offers; use a larger node, or more nodes", killed, c.Limit)
	}
	limited := "job"
	if c.StepLimit {
		limited = "step"
	}
	option, value := c.memoryOption(j.Request.Shape())
	return fmt.Sprintf("%s, against the %s's limit of %s; raise %s above %s",
		killed, limited, c.Limit, option, max(value, topology.MiB))
}

// memoryOption returns the option that set the limit, with the value that it had.
func (c *Cause) memoryOption(shape *Shape) (option string, value Bytes) {
	switch {
	case c.StepLimit:
		return "srun's --mem", c.Limit
	case shape.MemPerCPU > 0:
		return "--mem-per-cpu", shape.MemPerCPU
	case shape.MemPerGPU > 0:
		return "--mem-per-gpu", shape.MemPerGPU
	}
	return "--mem", c.Limit
}
