package node

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/state"
)

// statsAtOnce bounds the nodes that one call asks at a time.
const statsAtOnce = 32

func (d *daemon) stats(ctx context.Context, c *localCall) (map[string]contract.LiveUsage, error) {
	var id job.ID
	if err := wire.Unmarshal(c.Body, &id); err != nil {
		return nil, err
	}
	ref := job.Ref{ID: id}
	list, err := askLeader(ctx, d, c.Call, api.Jobs, api.JobFilter{Refs: []job.Ref{ref}, Brief: true})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(list.Jobs, func(j *job.Job) bool { return j.ID == id })
	if i < 0 {
		return nil, state.UnknownJob(ref)
	}
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(statsAtOnce)
	all := map[string]contract.LiveUsage{}
	for _, share := range list.Jobs[i].Allocation {
		if share.Released {
			continue
		}
		asking.Go(func() error {
			if live, err := d.liveOn(ctx, share.Node, list.Jobs[i].Run()); err == nil {
				mu.Lock()
				defer mu.Unlock()
				all[share.Node] = live
			}
			return nil
		})
	}
	err = asking.Wait()
	return all, err
}

func (d *daemon) liveOn(ctx context.Context, node string, run job.Run) (live contract.LiveUsage, err error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if node == d.Name {
		return d.runner.Live(ctx, run)
	}
	conn, err := d.dialPeer(ctx, node, peerRequest{Live: &run})
	if err != nil {
		return live, err
	}
	var response api.Response
	if err := wire.Read(conn, maxReply, &response); err != nil {
		return live, err
	} else if response.Error != nil {
		return live, response.Error
	}
	err = wire.Unmarshal(response.Body, &live)
	return live, err
}
