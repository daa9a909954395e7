package route

import (
	"context"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/socket"
)

// processesTimeout bounds the wait for a supervisor that is stuck.
const processesTimeout = 3 * time.Second

// processes serves api.Processes, which tells `scontrol listpids` and `pidinfo` what runs on this node.
func (r *Router) processes(ctx context.Context, call *socket.Call) (all []contract.Process, err error) {
	var wanted []job.ID
	if err := wire.Unmarshal(call.Body, &wanted); err != nil || r.Agent == nil {
		return nil, err
	}
	slices.Sort(wanted)
	ctx, cancel := context.WithTimeout(ctx, processesTimeout)
	defer cancel()
	for _, run := range r.Agent.RunsOf(r.caller(call)) {
		if _, isNamed := slices.BinarySearch(wanted, run.Job); !isNamed && len(wanted) > 0 {
			continue
		}
		processes, err := r.Peers.Runner.Processes(ctx, run)
		if err != nil && r.Agent.Running(run) { // One that has just ended has none to list.
			return nil, err
		}
		all = append(all, processes...)
	}
	return all, nil
}
