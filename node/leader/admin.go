package leader

// This file is the admins' calls on nodes and settings.

import (
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
)

// updateNodes drains, downs, resumes, reboots or deletes nodes, or drains or resumes some of their GPUs.
func (c *Core) updateNodes(now time.Time, call *activeCall, update *api.NodeUpdate) {
	if !call.requireAdmin("change nodes") || c.answerIfRepeated(now, call, call.replyDone) {
		return
	}
	change := &state.NodeChange{NodeUpdate: *update}
	change.Reason = truncate(change.Reason)
	for _, name := range update.Names {
		if c.state.Node(name) == nil {
			continue // Apply refuses it.
		}
		// Just after an election a node has no open session yet, and is not silent for that.
		if now.Sub(c.sessionOf(now, name).lastHeard) >= silentAfter {
			change.Silent = append(change.Silent, name)
		} else if update.Verb == api.DeleteNode {
			call.fail(invalid("%s has been heard from in the last %d s, and would only join again; "+
				"stop skerry on it first", name, silentAfter/time.Second))
			return
		}
	}
	if err := c.checkNodeUpdate(update); err != nil {
		call.fail(err)
		return
	}
	if update.Verb == api.RebootNode {
		c.reboots.requestedAt = now
	}
	c.proposeFor(now, call, state.Entry{NodesChanged: change}, func(answer state.Answer) {
		if update.Verb == api.DeleteNode {
			c.driver.RemoveNodes(update.Names)
		}
		call.replyDone(answer)
	})
}

func (c *Core) checkNodeUpdate(update *api.NodeUpdate) *api.Error {
	switch update.Verb {
	case api.DrainNode, api.DownNode:
		if update.Reason == "" && len(update.GPUs) == 0 {
			return invalid("say why the node is taken out, with Reason=...")
		}
	case api.DeleteNode:
		if len(update.GPUs) > 0 {
			return invalid("a GPU cannot be deleted; take it out with State=DRAIN")
		}
	case api.RebootNode, api.CancelReboot:
		return c.checkRebootUpdate(update)
	case api.ResumeNode:
	default:
		return invalid("this cluster does not know how to %.40q a node", update.Verb)
	}
	return nil
}

// configure is `skerry reload`. It commits the settings of the caller's node, and replies with what has changed.
func (c *Core) configure(now time.Time, call *activeCall, settings *config.Settings) {
	if call.requireAdmin("reload the settings") {
		c.inTurn(now, always(exclusive), func(now time.Time) { c.decideSettings(now, call, settings) })
	}
}

func (c *Core) decideSettings(now time.Time, call *activeCall, settings *config.Settings) {
	old := c.state.Settings
	if err := c.checkSettings(settings); err != nil {
		call.fail(err)
		return
	}
	c.fullSettings = nil
	c.forgetDigests(now)
	differences := config.Differences(old, settings)
	if len(differences) == 0 {
		call.reply(differences)
		return
	}
	c.proposeFor(now, call, state.Entry{Configured: settings}, func(state.Answer) { call.reply(differences) })
}

func (c *Core) checkSettings(settings *config.Settings) *api.Error {
	if name := c.state.Settings.Cluster; settings.Cluster != name {
		return invalid("the file names the cluster %q, but it is %q; a running cluster keeps its name",
			settings.Cluster, name)
	}
	if wire.FormatOf(settings) > c.state.Format {
		return c.needsUpgrade(newerSetting)
	}
	return nil
}

// forgetDigests drops what the nodes have said of their config files, until each has had time to read it again.
// Otherwise `skerry status` would blame every node for a file that has just been brought up to date.
func (c *Core) forgetDigests(now time.Time) {
	for _, s := range c.sessions {
		s.heartbeat.Digest = ""
		s.digestDue = now.Add(protocol.ReadFileEvery + protocol.ResendAfter)
	}
}

// allowBackup checks the caller. [Candidate] sends the file after the reply.
func (c *Core) allowBackup(now time.Time, call *activeCall) {
	if call.requireAdmin("make a backup") {
		c.auditBackup(now, call)
		call.reply(api.None{})
	}
}
