// Package config reads skerry's one file.
//
// A file has two parts. [Local] is how this machine joins, and never leaves it.
// [Settings] are the cluster's: they take effect only once committed, by
// founding or by `skerry reload`.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/shlex"

	"skerry/sched"
	"skerry/topology"
)

// Where things are when nothing says otherwise.
const (
	DefaultPath     = "/etc/skerry/skerry.toml"
	DefaultStateDir = "/var/lib/skerry"
	DefaultPort     = 7680
)

// File is a config file, read and checked.
type File struct {
	Local    Local
	Settings Settings
	// UnclearHistory is set if keep_history was left out of Settings.
	UnclearHistory *UnclearPeriod
}

// Settings are the same for the whole cluster.
type Settings struct {
	Cluster string       `json:"cluster"`
	Pretend bool         `json:"pretend,omitzero"`
	Admins  []string     `json:"admins,omitzero"` // Groups whose members may do what root may.
	Islands []Island     `json:"islands,omitzero"`
	Nodes   []NodeTable  `json:"nodes,omitzero"`
	Policy  sched.Policy `json:"policy"`

	AlwaysExtern bool          `json:"always_extern,omitzero"`
	MaxExtension time.Duration `json:"max_extension,omitzero"` // What owners may add to a running job's limit.
	KillWait     time.Duration `json:"kill_wait"`
	NodeTimeout  time.Duration `json:"node_timeout"`          // Silence after which a node's jobs fail.
	KeepEnded    time.Duration `json:"keep_ended"`            // In squeue and scontrol.
	KeepHistory  time.Duration `json:"keep_history,omitzero"` // Zero is for ever.
	MailCommand  []string      `json:"mail_command,omitzero"` // Takes a message as `sendmail -t` does.
}

func readSettings(top *table) (Settings, *UnclearPeriod) {
	keepHistory, unclear := readRetention(top)
	limits := top.sub("limits")
	steps := top.sub("steps")
	s := Settings{
		Cluster:      or(parsed(top, "cluster", func(s string) (string, error) { return s, CheckName(s) }), "skerry"),
		Pretend:      or(top.flag("pretend_hardware"), false),
		Admins:       top.words("admins", splitWords),
		Islands:      readIslands(top.sub("islands")),
		Policy:       readPolicy(top, limits, steps),
		AlwaysExtern: or(steps.flag("always_extern"), false),
		MaxExtension: limits.period("max_extension", time.Second, 0),
		KillWait:     top.period("kill_wait", time.Second, 30*time.Second),
		NodeTimeout:  top.period("node_timeout", 10*time.Second, 300*time.Second),
		KeepEnded:    top.period("keep_ended", time.Second, 300*time.Second),
		KeepHistory:  keepHistory,
		MailCommand:  or(parsed(top, "mail_command", shlex.Split), nil),
	}
	for _, t := range top.subs("nodes") {
		s.Nodes = append(s.Nodes, readNodes(t))
	}
	return s, unclear
}

// NamedNodes lists, in order, the nodes that the settings mention.
func (s *Settings) NamedNodes() (names []string) {
	for _, table := range s.Nodes {
		names = append(names, table.Names...)
	}
	for _, partition := range s.Policy.Partitions {
		names = append(names, partition.Nodes...)
	}
	for _, island := range s.Islands {
		names = append(names, slices.Concat(island.Switches...)...)
	}
	slices.SortFunc(names, topology.CompareNames)
	return slices.Compact(names)
}

// Digest is equal for files that say the same, however they are written.
func (s *Settings) Digest() string {
	text, err := json.Marshal(s) // Unlike the wire encoding, this sorts maps.
	if err != nil {
		panic(err)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
