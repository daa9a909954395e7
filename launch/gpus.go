package launch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"skerry/launch/contract"
	"skerry/launch/protocol"
)

// ObserveGPUs passes readings to every supervisor that has runs. Each counts them in its runs' usage, stops a run that
// is over its share, and says which of the processes are its own. With an error the answer is incomplete, as it is
// while a supervisor of the first release still has runs.
func (c *Client) ObserveGPUs(ctx context.Context, readings []contract.GPUReading) (contract.GPUOwners, error) {
	var owners contract.GPUOwners
	var errs []error
	for _, slot := range c.slotsWithRuns() {
		answer, err := slot.ask(ctx, protocol.Command{Verb: protocol.AskGPUs, GPUs: readings})
		owners.PIDs = append(owners.PIDs, answer.GPUs.PIDs...)
		owners.Holds = append(owners.Holds, answer.GPUs.Holds...)
		errs = append(errs, err)
	}
	return owners, errors.Join(errs...)
}

func (c *Client) slotsWithRuns() []*slotClient {
	c.mu.Lock()
	defer c.mu.Unlock()
	slots := []*slotClient{c.current}
	for retired := range maps.Values(c.retiredRuns) {
		if !slices.Contains(slots, retired) {
			slots = append(slots, retired)
		}
	}
	return slots
}
