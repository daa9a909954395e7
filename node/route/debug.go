package route

// This file has the calls of `skerry debug`. They need neither a leader nor the state, so that they are answered
// when the cluster is broken. Only root may make them, and not the admins' groups, since they show the inside of a
// process that holds the cluster's secret and every user's jobs.

import (
	"context"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/profile"
	"skerry/node/socket"
)

func (r *Router) debug(call *socket.Call) (api.DaemonInfo, error) {
	if !call.Root {
		return api.DaemonInfo{}, api.DebugDenied()
	}
	return r.DaemonInfo(), nil
}

func (r *Router) profile(ctx context.Context, call *socket.Call) ([]byte, error) {
	if !call.Root {
		return nil, api.DebugDenied()
	}
	var request api.ProfileRequest
	if err := wire.Unmarshal(call.Body, &request); err != nil {
		return nil, err
	}
	call.ReleaseSlot()
	return profile.Take(call.UntilHangUp(ctx), request)
}
