package node

import "skerry/launch"

// troubles is what this node tells the leader is wrong with it, so that `skerry status` names it on every node.
// It must never block.
func (d *daemon) troubles() []launch.Trouble {
	return d.runner.Troubles()
}
