package leader

import (
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/topology"
)

// upgradeDue reports whether every node, also one that is off, has shown that it reads a newer format than the log's.
func (l *Core) upgradeDue() bool {
	return l.self.Format > l.state.Format && l.state.Node(l.self.Name) != nil && l.state.CommonFormat() > l.state.Format
}

func (l *Core) upgradeFormat(now time.Time) {
	if l.upgradeDue() {
		l.chore(now, "format", state.Entry{Upgraded: min(l.self.Format, l.state.CommonFormat())})
	}
}

// inLogFormat leaves out of an entry what the log's format lacks, so that voters of every release hold the same state.
func (l *Core) inLogFormat(e *state.Entry) *state.Entry {
	if l.state.Format >= l.self.Format {
		return e
	}
	return wire.InFormat(e, l.state.Format)
}

// needsUpgrade is the refusal of something that the log's format cannot hold.
func (l *Core) needsUpgrade(what string) *api.Error {
	var old []string
	for _, n := range l.state.Nodes() {
		if n.Format <= l.state.Format {
			old = append(old, n.Name)
		}
	}
	names := topology.Compress(old)
	return invalid("%s needs the newer skerry on every node, and the older one was last seen on %s; "+
		"upgrade skerry there or, for a node that is gone for good, run `scontrol delete NodeName=%s`", what, names, names)
}
