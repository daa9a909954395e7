package node

import (
	"path/filepath"

	"skerry/node/api"
)

// membership names a leader only if that can commit. It takes up to 2 s when the leader does not answer.
func (d *daemon) membership() api.Membership {
	status := d.member.ConfirmedStatus()
	m := api.Membership{
		Cluster: d.cluster, Self: d.Name, Leader: status.Leader, Voters: status.Voters,
		Stalled: status.Stalled, Waiting: status.Waiting, Problems: status.Problems, StateDir: d.State,
	}
	if d.Config != "" {
		m.ConfigFile, _ = filepath.Abs(d.Config) // Without a working directory, there is no such file either.
	}
	if trouble := d.pageTrouble.Load(); trouble != nil {
		m.Problems = append(m.Problems, *trouble)
	}
	for _, member := range status.Members {
		m.Members = append(m.Members, api.Member{Name: member.Name, Address: member.Addr, Version: member.Version, Alive: member.Alive})
	}
	return m
}
