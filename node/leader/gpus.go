package leader

// This file acts on what the nodes' heartbeats say of their GPUs.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
	"skerry/node/state"
	"skerry/sched"
	"skerry/topology"
)

// outsideMemoryStep is what the memory of processes outside jobs is rounded up to, so that each small change in it
// does not start a pass.
const outsideMemoryStep = 256 * topology.MiB

// gpuStatuses returns the latest status of each card that the node offers, by its index. The session may be nil.
func (s *session) gpuStatuses(n *state.Node) []contract.GPUStatus {
	statuses := make([]contract.GPUStatus, len(n.Hardware.GPUs))
	if !s.responding() {
		return statuses
	}
	for _, status := range s.heartbeat.GPUs {
		if index := status.Card.Find(n.Hardware.GPUs); index >= 0 {
			statuses[index] = status
		}
	}
	return statuses
}

// gpuStates is gpuStatuses for the scheduler.
func (s *session) gpuStates(n *state.Node) []sched.GPUState {
	if s == nil || len(s.heartbeat.GPUs) == 0 {
		return nil
	}
	var states []sched.GPUState
	for _, status := range s.gpuStatuses(n) {
		steps := (status.OutsideMemory + outsideMemoryStep - 1) / outsideMemoryStep
		states = append(states, sched.GPUState{OutsideMemory: steps * outsideMemoryStep, Unread: status.Unread != ""})
	}
	if !slices.ContainsFunc(states, func(state sched.GPUState) bool { return state != sched.GPUState{} }) {
		return nil
	}
	return states
}

// checkGPUs follows each heartbeat of a node whose session is open.
func (c *Core) checkGPUs(now time.Time, name string, s *session) {
	n := c.state.Node(name)
	if n == nil || len(n.Hardware.GPUs) == 0 {
		return
	}
	if states := s.gpuStates(n); !slices.Equal(states, s.plannedGPUStates) {
		s.plannedGPUStates = states
		c.planner.nodesChanged()
	}
	for index, status := range s.gpuStatuses(n) {
		if status.Fault != "" && !slices.Contains(n.OffGPUs, index) {
			c.drainGPU(now, name, index, status.Fault)
		}
	}
	if c.state.Format < 2 { // It has no gpu_idle_limit.
		return
	}
	for _, id := range c.state.Involving(name) {
		// The first node's heartbeat stands for those of all.
		if j := c.state.Job(id); j.State == job.Running && j.Allocation[0].Node == name {
			c.checkIdleGPUs(now, j)
		}
	}
}

// drainGPU keeps new jobs off a card that has stopped answering, until an admin resumes it.
func (c *Core) drainGPU(now time.Time, node string, index int, fault string) {
	change := &state.NodeChange{NodeUpdate: schema.NodeUpdate{
		Names:  []string{node},
		Verb:   schema.DrainNode,
		Reason: truncate("it stopped answering: " + fault),
		GPUs:   []int{index},
	}}
	c.proposeOnce(now, fmt.Sprint("gpu ", node, " ", index), state.Entry{NodesChanged: change})
}

// checkIdleGPUs enforces the gpu_idle_limit of a running job's partition.
func (c *Core) checkIdleGPUs(now time.Time, j *job.Job) {
	limit := c.gpuIdleLimit(j.Partition)
	if limit == 0 && j.IdleWarning == nil {
		return
	}
	idle, known := c.idleTime(j)
	if !known {
		return
	}
	warning, end := decideOnIdleGPUs(j.IdleWarning, j.Elapsed(now), idle, limit)
	key := fmt.Sprint("idle gpus ", j.ID)
	if end {
		stop := &state.Stop{Run: j.Run(), Cause: job.Cause{Kind: job.ByIdleGPUs, Time: limit}}
		c.proposeOnce(now, key, state.Entry{Stopped: stop})
	} else if warning != j.IdleWarning {
		c.proposeOnce(now, key, state.Entry{IdleWarned: &state.IdleWarned{Run: j.Run(), Warning: warning}})
	}
}

// decideOnIdleGPUs returns the warning that a run should have, or says to end it. A run is warned halfway to the limit,
// and always gets the other half to act on that, even if the limit is new. A limit of zero is none.
func decideOnIdleGPUs(given *job.IdleWarning, elapsed, idle, limit time.Duration) (next *job.IdleWarning, end bool) {
	switch {
	case limit == 0 || idle < limit/2:
		return nil, false
	case given == nil || idle < elapsed-given.At: // In the second case, the GPUs were used after the warning.
		return &job.IdleWarning{Since: max(0, elapsed-idle), At: elapsed, End: elapsed + limit/2}, false
	}
	return given, elapsed >= given.End && idle >= limit
}

func (c *Core) gpuIdleLimit(partition string) time.Duration {
	for _, p := range c.state.Settings.Policy.Partitions {
		if p.Name == partition {
			return p.GPUIdleLimit
		}
	}
	return 0
}

// idleTime is how long a job has used none of its GPUs, on any node. It is not known for a job without GPUs, nor while
// one of its cards has no reading.
func (c *Core) idleTime(j *job.Job) (idle time.Duration, known bool) {
	var times []time.Duration
	for _, alloc := range j.Allocation {
		n := c.state.Node(alloc.Node)
		if n == nil {
			return 0, false
		}
		statuses := c.sessions[alloc.Node].gpuStatuses(n)
		for i := range alloc.GPUs {
			index := alloc.LocateGPU(i, n.Hardware.GPUs)
			if index < 0 || !statuses[index].Read {
				return 0, false
			}
			times = append(times, statuses[index].IdleTime(j.Run()))
		}
	}
	if len(times) == 0 {
		return 0, false
	}
	return slices.Min(times), true
}
