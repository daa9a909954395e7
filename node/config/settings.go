// Package config reads skerry's one file.
//
// A file has two parts. [Local] is how this machine joins, and never leaves it.
// [Settings] are the cluster's: they take effect only once committed, by
// founding or by `skerry reload`.
package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"skerry/launch"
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
}

// Local is what a daemon takes from its own copy of the file.
type Local struct {
	Secret    []byte   // Nil in a cluster of one.
	Peers     []string // Each is HOST or HOST:PORT.
	Port      int
	Network   string // A CIDR that picks the interface; empty lets the node choose.
	WebListen string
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

// Island is nodes that share a fast network.
type Island struct {
	Name     string     `json:"name"`
	Switches [][]string `json:"switches"` // The nodes behind each leaf switch.
}

// NodeTable is one [[nodes]] table. Nil and empty fields leave a setting as it was.
type NodeTable struct {
	Names []string `json:"names,omitzero"` // Nil means every node.
	topology.Overrides
	Voter           *bool         `json:"voter,omitzero"`
	ExclusiveLimits string        `json:"exclusive_limits,omitzero"`
	SwapPercent     *int          `json:"swap_percent,omitzero"`
	MaxProcesses    int           `json:"max_processes,omitzero"`
	Features        []string      `json:"features"`
	Scratch         string        `json:"scratch,omitzero"`
	Prolog          *string       `json:"prolog,omitzero"`
	Epilog          *string       `json:"epilog,omitzero"`
	Mounts          []string      `json:"mounts"`
	HealthCommand   *string       `json:"health_command,omitzero"`
	HealthInterval  time.Duration `json:"health_interval,omitzero"`
}

// Node is the settings of one node, with every table that names it applied.
type Node struct {
	Overrides topology.Overrides `json:"overrides"`
	// Host lacks its Hardware, which topology.Offer makes from the machine and Overrides.
	Host     launch.Host `json:"host"`
	Voter    bool        `json:"voter"`
	Features []string    `json:"features,omitzero"`
	Health   Health      `json:"health,omitzero"`
}

// Health is what must be in order for a node to take work.
type Health struct {
	Mounts   []string      `json:"mounts,omitzero"`
	Command  string        `json:"command,omitzero"`
	Interval time.Duration `json:"interval"`
}

// Node resolves the settings of the named node.
func (s *Settings) Node(name string) Node {
	n := Node{
		Overrides: topology.Overrides{Pretend: s.Pretend},
		Host:      launch.Host{ExclusiveLimits: "node", KillWait: s.KillWait, ScratchDir: "/tmp"},
		Voter:     true,
		Health:    Health{Interval: 30 * time.Second},
	}
	for _, t := range s.Nodes {
		if t.Names != nil && !slices.Contains(t.Names, name) {
			continue
		}
		o, h := &n.Overrides, &n.Host
		o.CPUs, o.Memory, o.SMT = cmp.Or(t.CPUs, o.CPUs), cmp.Or(t.Memory, o.Memory), cmp.Or(t.SMT, o.SMT)
		h.ExclusiveLimits, h.ScratchDir = cmp.Or(t.ExclusiveLimits, h.ExclusiveLimits), cmp.Or(t.Scratch, h.ScratchDir)
		h.MaxProcesses, h.SwapPercent = cmp.Or(t.MaxProcesses, h.MaxProcesses), *cmp.Or(t.SwapPercent, &h.SwapPercent)
		h.Prolog, h.Epilog = *cmp.Or(t.Prolog, &h.Prolog), *cmp.Or(t.Epilog, &h.Epilog)
		n.Voter = *cmp.Or(t.Voter, &n.Voter)
		n.Health.Command, n.Health.Interval = *cmp.Or(t.HealthCommand, &n.Health.Command), cmp.Or(t.HealthInterval, n.Health.Interval)
		replaceList(&o.GPUs, t.GPUs)
		replaceList(&n.Features, t.Features)
		replaceList(&n.Health.Mounts, t.Mounts)
	}
	return n
}

func replaceList(list *[]string, with []string) {
	if with != nil {
		*list = with
	}
}

// Locate finds a node's island and leaf switch. An unlisted node has the empty island.
func (s *Settings) Locate(name string) (island string, leaf int) {
	for _, island := range s.Islands {
		for leaf, names := range island.Switches {
			if slices.Contains(names, name) {
				return island.Name, leaf
			}
		}
	}
	return "", 0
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
