package leader

// This file decides when each requested reboot is issued.
//
// A node without a vote goes as soon as it is empty. Voters go one at a time, and only while the others are a majority
// that answers. The leader never issues its own: it resigns, and the next leader does. The one exception is a cluster
// of one node, which has nobody to serve meanwhile.

import (
	"slices"
	"time"

	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// reboots is what the leader keeps about the reboots in the state.
type reboots struct {
	// nodes caches those that have a reboot, and isOnlyNode that the cluster has no other than the leader.
	// Both are good while listed is set.
	nodes      []*state.Node
	isOnlyNode bool
	listed     bool
	// requestedAt is when an admin last asked for one. A voter that died just before still seems to answer, so only
	// those that have been heard from since then count.
	requestedAt time.Time
	// obstacles has each node's api.Node.RebootObstacle.
	obstacles map[string]string
}

func (c *Core) checkRebootUpdate(update *api.NodeUpdate) *api.Error {
	switch {
	case c.state.Format < 2:
		return c.needsUpgrade("scontrol reboot")
	case len(update.GPUs) > 0:
		return invalid("a single GPU cannot be rebooted")
	case !slices.Contains([]api.NodeVerb{"", api.DownNode, api.ResumeNode}, update.NextState):
		return invalid("the state after a reboot is DOWN or RESUME, and not %.40q", update.NextState)
	case update.Verb == api.CancelReboot:
		return nil
	}
	return c.checkRebootCommands(update.Names)
}

func (c *Core) checkRebootCommands(names []string) *api.Error {
	var lacking, others []string
	for _, name := range names {
		if n := c.state.Node(name); n != nil && n.Settings.RebootCommand == "" {
			lacking = append(lacking, name)
		} else {
			others = append(others, name)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	remedy := `write one such as reboot_command = "systemctl reboot" under [[nodes]] in the config file, ` +
		"and run `skerry reload`"
	if len(others) > 0 {
		remedy = "name only " + topology.Compress(others) + ", or " + remedy
	}
	return invalid("there is no reboot_command for %s, so no node will reboot; %s", topology.Compress(lacking), remedy)
}

func rebootOrderFor(n *state.Node) *protocol.RebootOrder {
	if !n.Reboot.IsUnderWay() {
		return nil
	}
	return &protocol.RebootOrder{Number: n.Reboot.Number, Boot: n.Reboot.Boot, Command: n.Settings.RebootCommand}
}

// advanceReboots proposes what is due. It decides nothing while its last entry is on its way, so that it always counts
// the reboots that it has issued.
func (c *Core) advanceReboots(now time.Time) {
	const key = "reboots"
	if c.proposing[key] || c.reboots.listed && len(c.reboots.nodes) == 0 {
		return
	}
	c.listReboots()
	round := c.decideReboots()
	c.reboots.obstacles = round.obstacles
	c.driver.ExpectReboots(round.expected)
	if p := &round.progress; p.Drain != "" || len(p.Issue) > 0 || len(p.Failed) > 0 {
		c.proposeOnce(now, key, state.Entry{Rebooting: p})
	}
}

func (c *Core) listReboots() {
	if c.reboots.listed {
		return
	}
	all := c.state.Nodes()
	c.reboots.isOnlyNode = len(all) == 1
	c.reboots.nodes = slices.DeleteFunc(all, func(n *state.Node) bool { return n.Reboot == nil })
	c.reboots.listed = true
}

// rebootRound is one look at all the reboots, and what it has led to so far.
type rebootRound struct {
	*Core
	votes     consensus.Votes
	progress  state.RebootProgress
	expected  consensus.Reboots
	obstacles map[string]string
}

func (c *Core) decideReboots() *rebootRound {
	r := &rebootRound{
		Core:      c,
		votes:     c.driver.Votes(),
		progress:  state.RebootProgress{Issue: map[string]string{}, Failed: map[string]state.RebootFailure{}},
		obstacles: map[string]string{},
	}
	var ready []*state.Node
	for _, n := range c.reboots.nodes {
		switch {
		case n.Reboot.IsIssued():
			r.follow(n)
		case !c.sessions[n.Name].responding() || !c.state.IsEmptyForReboot(n.Name):
		case n.Settings.RebootCommand == "":
			r.obstacles[n.Name] = "it no longer has a reboot_command"
		default:
			ready = append(ready, n)
		}
	}
	// The leader comes last, so that rebooting every node takes one election.
	if i := slices.IndexFunc(ready, func(n *state.Node) bool { return n.Name == c.self.Name }); i >= 0 {
		ready = slices.Concat(ready[:i], ready[i+1:], ready[i:i+1])
	}
	for _, n := range ready {
		r.consider(n)
	}
	return r
}

// follow looks after a reboot that has been issued.
func (r *rebootRound) follow(n *state.Node) {
	r.expected.Nodes = append(r.expected.Nodes, n.Name)
	s := r.sessions[n.Name]
	if n.Reboot.IsUnderWay() && s != nil && s.heartbeat.RebootFailure.Number == n.Reboot.Number {
		r.progress.Failed[n.Name] = s.heartbeat.RebootFailure
	}
}

// consider takes a node that is empty and answers.
func (r *rebootRound) consider(n *state.Node) {
	leads := n.Name == r.self.Name
	switch {
	case r.reboots.isOnlyNode || !leads && !slices.Contains(r.votes.Voters, n.Name):
		r.issue(n)
	case !r.canSpare(n.Name):
	case !leads:
		r.issue(n)
	case n.Reboot.ASAP:
		r.expected.Resign = true
	default:
		r.progress.Drain = n.Name // Otherwise it could be busy again by the time that another node leads.
	}
}

func (r *rebootRound) issue(n *state.Node) {
	r.progress.Issue[n.Name] = r.sessions[n.Name].hello.Boot
	r.expected.Nodes = append(r.expected.Nodes, n.Name)
}

// canSpare reports whether the cluster can do without a voter now. If it cannot, and more than patience is needed,
// it notes the obstacle.
func (r *rebootRound) canSpare(voter string) bool {
	others := r.votes.Voters
	needed := len(others)/2 + 1
	obstacle := "the other voters that answer are no majority"
	if voter == r.self.Name && len(others) <= 2 { // It passes its vote on with the lead.
		others = slices.Concat(others, r.votes.Copies)
		needed = 1
		obstacle = "no other node could take its vote"
	}
	answering := 0
	heardLately := 0
	for _, name := range others {
		if slices.Contains(r.expected.Nodes, name) {
			return false
		}
		s := r.sessions[name]
		if name == voter || !s.responding() || slices.Contains(r.votes.Stalled, name) {
			continue
		}
		answering++
		if name == r.self.Name || s.lastHeard.After(r.reboots.requestedAt) {
			heardLately++
		}
	}
	if answering < needed {
		r.obstacles[voter] = obstacle
	}
	return heardLately >= needed
}
