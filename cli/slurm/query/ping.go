package query

import (
	"cmp"
	"context"
	"errors"
	"time"

	"skerry/cli/slurm/command"
	"skerry/job"
	"skerry/node/api"
)

// pingTimeout is long enough for an election.
const pingTimeout = 4 * time.Second

// Pinged is who a Ping has reached.
type Pinged struct {
	// Host is the leader or, if none answers, this node.
	Host    string
	Cluster string
}

// Ping returns an error unless a leader answers now. Its result holds even then.
func Ping(inv *command.Invocation) (Pinged, error) {
	noAnswer := api.Errorf(api.Unreachable, "no answer came in %s; `skerry status` says more", pingTimeout)
	ctx, cancel := context.WithTimeoutCause(inv.Ctx, pingTimeout, noAnswer)
	defer cancel()
	members, err := api.Members.Do(ctx, inv.Client, api.None{})
	pinged := Pinged{Host: cmp.Or(members.Self, "localhost"), Cluster: members.Cluster}
	if err != nil {
		return pinged, err
	}
	if members.Leader == "" {
		return pinged, errors.New(cmp.Or(members.Waiting, "the cluster has no leader"))
	}
	// The daemon only remembers who led. A query that matches nothing shows that a leader answers now.
	if _, err := api.Jobs.Do(ctx, inv.Client, api.JobFilter{Refs: []job.Ref{{}}, Brief: true}); err != nil {
		return pinged, err
	}
	members, err = api.Members.Do(ctx, inv.Client, api.None{}) // Another node may have taken over meanwhile.
	pinged.Host = cmp.Or(members.Leader, pinged.Host)
	return pinged, err
}
