package node

import (
	"slices"

	"skerry/launch/contract"
)

// troubles is what this node tells the leader is wrong with it, so that `skerry status` names it on every node.
// It must never block. Every user can read it, so it quotes neither the config file nor a program's output.
func (d *daemon) troubles() []contract.Problem {
	all := slices.Clone(d.runner.Problems())
	own := []*contract.Problem{d.socketTrouble.Load(), d.reloadTrouble.Load(), d.file.trouble(), d.outbox.Problem()}
	for _, trouble := range own {
		if trouble != nil {
			all = append(all, *trouble)
		}
	}
	if d.member.Unreachable() {
		all = append(all, contract.Problem{
			What:   "the other nodes cannot connect to it",
			Remedy: "open its port in the firewalls, or correct its --listen or `network`",
			Unfit:  true,
		})
	}
	return all
}
