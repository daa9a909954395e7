package route

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/socket"
	"skerry/node/state"
)

// maxNodesAsked bounds the nodes that one call asks at a time.
const maxNodesAsked = 32

// stats serves api.Stats, which tells sstat and `skerry show` what a running job uses on each of its nodes.
func (r *Router) stats(ctx context.Context, call *socket.Call) (map[string]contract.LiveUsage, error) {
	var id job.ID
	if err := wire.Unmarshal(call.Body, &id); err != nil {
		return nil, err
	}
	ref := job.Ref{ID: id}
	var found *job.Job
	filter := api.JobFilter{Refs: []job.Ref{ref}, Brief: true}
	err := forward.AskInPages(ctx, r.Leader, call.Call, api.Jobs, filter, func(page api.JobList) error {
		// The id of an array lists all its elements, of which only one has that id itself.
		i := slices.IndexFunc(page.Jobs, func(j *job.Job) bool { return j.ID == id })
		if i >= 0 && found == nil {
			found = page.Jobs[i]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, state.UnknownJob(ref)
	}
	return r.usageByNode(ctx, found), nil
}

// usageByNode asks each node on which the job still runs. A node that does not answer is left out.
func (r *Router) usageByNode(ctx context.Context, j *job.Job) map[string]contract.LiveUsage {
	var mu sync.Mutex // It guards byNode.
	byNode := map[string]contract.LiveUsage{}
	var asking errgroup.Group
	asking.SetLimit(maxNodesAsked)
	for _, alloc := range j.Allocation {
		if alloc.Released {
			continue
		}
		asking.Go(func() error {
			usage, err := r.Peers.Live(ctx, alloc.Node, j.Run())
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			byNode[alloc.Node] = usage
			return nil
		})
	}
	_ = asking.Wait() // A node's failure only leaves it out.
	return byNode
}
