package leader

// The log stays in an old format until every node reads the new one, so that a cluster can be upgraded node by node.

import (
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/topology"
)

// upgradeDue reports whether every node, also one that is off, has shown that it reads a newer format than the log's.
func (c *Core) upgradeDue() bool {
	selfHasJoined := c.state.Node(c.self.Name) != nil
	return c.self.Format > c.state.Format && selfHasJoined && c.state.CommonFormat() > c.state.Format
}

func (c *Core) upgradeFormat(now time.Time) {
	if c.upgradeDue() {
		c.proposeOnce(now, "format", state.Entry{Upgraded: min(c.self.Format, c.state.CommonFormat())})
	}
	if c.fullSettingsDue() {
		c.inTurn(now, always(exclusive), c.proposeFullSettings)
	}
}

// fullSettingsDue reports whether the format has risen, and the settings that waited for that are not yet in force.
func (c *Core) fullSettingsDue() bool {
	return c.fullSettings != nil && wire.FormatOf(c.fullSettings) <= c.state.Format
}

// proposeFullSettings does nothing if a reload or an earlier turn has made that needless.
func (c *Core) proposeFullSettings(now time.Time) {
	if c.fullSettings != nil {
		c.propose(now, state.Entry{Configured: c.fullSettings}, func(time.Time, *state.Effects) {
			c.fullSettings = nil
		})
	}
}

// keepFullSettings comes before a term's first entry. If that entry puts this node's settings in force, and the log's
// format lacks some of them, they are proposed again as soon as the format has risen.
func (c *Core) keepFullSettings() {
	takesEffect := c.state.Settings == nil || c.state.Alone
	if takesEffect && wire.FormatOf(c.self.Settings) > c.state.Format || c.hasPartOfFoundersFile() {
		c.fullSettings = c.self.Settings
	}
}

// hasPartOfFoundersFile reports whether a cluster that has had neither a job nor a reload has only the part of this
// node's file that an older format holds. That happens if the founder loses the lead at once, as a workstation does.
func (c *Core) hasPartOfFoundersFile() bool {
	inForce := c.state.Settings
	if inForce == nil || c.state.LastJob != 0 || len(c.state.Versions) > 1 {
		return false
	}
	format := wire.FormatOf(inForce)
	own := c.self.Settings
	return wire.FormatOf(own) > format && wire.InFormat(own, format).Digest() == inForce.Digest()
}

// inLogFormat leaves out of an entry what the log's format lacks, so that voters of every release hold the same state.
func (c *Core) inLogFormat(e *state.Entry) *state.Entry {
	if c.state.Format >= c.self.Format {
		return e
	}
	return wire.InFormat(e, c.state.Format)
}

// newerSetting is the feature that is refused when a config file has a key that the log's format cannot hold.
const newerSetting = "a setting of this file"

// needsUpgrade is the refusal of a feature that the log's format cannot hold.
func (c *Core) needsUpgrade(feature string) *api.Error {
	var old []string
	for _, n := range c.state.Nodes() {
		if n.Format <= c.state.Format {
			old = append(old, n.Name)
		}
	}
	names := topology.Compress(old)
	return invalid("%s needs the newer skerry on every node, and the older one was last seen on %s; "+
		"upgrade skerry there or, for a node that is gone for good, run `scontrol delete NodeName=%[2]s`",
		feature, names)
}
