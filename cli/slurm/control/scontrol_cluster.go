package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// This file has scontrol's subcommands for the cluster as a whole.

// pingTimeout is long enough for an election.
const pingTimeout = 4 * time.Second

// ping says whether a leader answers, in the words that Slurm has for its controller.
func (s *scontrol) ping([]string) error {
	noAnswer := api.Errorf(api.Unreachable, "no answer came in %s; `skerry status` says more", pingTimeout)
	ctx, cancel := context.WithTimeoutCause(s.inv.Ctx, pingTimeout, noAnswer)
	defer cancel()
	self, leader, err := findLeader(ctx, s.inv.Client)
	self = cmp.Or(self, "localhost")
	if err != nil {
		fmt.Fprintf(s.inv.Stdout, "Slurmctld(primary) at %s is DOWN\n", self)
		return query.ContactError(err)
	}
	return s.inv.Print("Slurmctld(primary) at " + cmp.Or(leader, self) + " is UP\n")
}

// findLeader names this node and a leader that answers now. It names this node even with an error, if it can.
func findLeader(ctx context.Context, client api.Client) (self, leader string, err error) {
	members, err := api.Members.Do(ctx, client, api.None{})
	self = members.Self
	if err != nil {
		return self, "", err
	}
	if members.Leader == "" {
		return self, "", errors.New(cmp.Or(members.Waiting, "the cluster has no leader"))
	}
	// The daemon only remembers who led. A query that matches nothing shows that a leader answers now.
	if _, err := api.Jobs.Do(ctx, client, api.JobFilter{Refs: []job.Ref{{}}, Brief: true}); err != nil {
		return self, "", err
	}
	members, err = api.Members.Do(ctx, client, api.None{}) // Another node may have taken over meanwhile.
	return self, members.Leader, err
}

// reconfigure has the cluster read its config file again, and tells a person what changed.
func (s *scontrol) reconfigure([]string) error {
	changes, err := api.Reload.Do(s.inv.Ctx, s.inv.Client, api.None{})
	for _, change := range changes {
		s.inv.Hintf("%s", change)
	}
	return query.ContactError(err)
}
