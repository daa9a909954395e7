package agent

import (
	"context"
	"slices"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"
	"skerry/topology"
)

// gpuNode is the agent as package gpuwatch sees it.
type gpuNode struct{ agent *Agent }

func (n gpuNode) Offered() []topology.GPU {
	if settings := n.agent.Setup(); settings != nil {
		return settings.Host.Hardware.GPUs
	}
	return nil
}

func (n gpuNode) HasGPUJobs() bool {
	n.agent.mu.Lock()
	defer n.agent.mu.Unlock()
	return n.agent.core.hasGPURuns()
}

func (n gpuNode) Observe(ctx context.Context, readings []contract.GPUReading) (contract.GPUOwners, error) {
	return n.agent.config.Runner.ObserveGPUs(ctx, readings)
}

func (n gpuNode) SetMachine(machine topology.Machine) {
	n.agent.update(func(now time.Duration) { n.agent.core.setMachine(now, machine) })
}

func (n gpuNode) SetStatuses(statuses []contract.GPUStatus) {
	n.agent.update(func(time.Duration) { n.agent.gpus = statuses })
}

func (n gpuNode) FirstRead() { wake.Nudge(n.agent.gpusRead) }

func (c *Core) hasGPURuns() bool {
	return slices.ContainsFunc(c.allRuns(), func(r *run) bool {
		return r.alive() && r.job != nil && len(r.job.Allocation.On(c.hello.Name).GPUs) > 0
	})
}
