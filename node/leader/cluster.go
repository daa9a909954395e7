package leader

import (
	"time"

	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/state"
)

func (l *Core) updateNodes(now time.Time, c *call, u *api.NodeUpdate) {
	done := func(state.Answer) { c.reply(api.None{}) }
	if !c.needAdmin("change nodes") || l.repeated(now, c, done) {
		return
	}
	order := &state.NodeChange{NodeUpdate: *u}
	for _, name := range u.Names {
		// Just after an election a node has no session yet, and is not silent for that.
		if l.state.Node(name) != nil && now.Sub(l.link(now, name).heard) >= silentAfter {
			order.Silent = append(order.Silent, name)
		} else if l.state.Node(name) != nil && u.Verb == api.DeleteNode {
			c.fail(invalid("%s has been heard from in the last %d s, and would only join again; stop skerry on it first", name, silentAfter/time.Second))
			return
		}
	}
	takesOut := u.Verb == api.DrainNode || u.Verb == api.DownNode
	switch {
	case !takesOut && u.Verb != api.ResumeNode && u.Verb != api.DeleteNode:
		c.fail(invalid("this cluster does not know how to %.40q a node", u.Verb))
	case takesOut && u.Reason == "" && len(u.GPUs) == 0:
		c.fail(invalid("say why the node is taken out, with Reason=..."))
	case len(u.GPUs) > 0 && u.Verb == api.DeleteNode:
		c.fail(invalid("a GPU cannot be deleted; take it out with State=DRAIN"))
	default:
		order.Reason = cut(order.Reason)
		l.carryOut(now, c, state.Entry{NodesChanged: order}, func(a state.Answer) {
			if u.Verb == api.DeleteNode {
				l.world.Remove(u.Names)
			}
			done(a)
		})
	}
}

func (l *Core) configure(now time.Time, c *call, settings *config.Settings) {
	if !c.needAdmin("reload the settings") {
		return
	}
	l.inTurn(now, always(exclusive), func(now time.Time) { l.decideSettings(now, c, settings) })
}

func (l *Core) decideSettings(now time.Time, c *call, settings *config.Settings) {
	old := l.state.Settings
	if settings.Cluster != old.Cluster {
		c.fail(invalid("the file names the cluster %q, but it is %q; a running cluster keeps its name", settings.Cluster, old.Cluster))
		return
	}
	l.forgetDigests(now)
	differences := config.Differences(old, settings)
	if len(differences) == 0 {
		c.reply(differences)
		return
	}
	l.carryOut(now, c, state.Entry{Configured: settings}, func(state.Answer) { c.reply(differences) })
}
