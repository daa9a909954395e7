package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/launch/contract"
	"skerry/topology"
)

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

// maxCPUs bounds what a test may pretend to have.
const maxCPUs = 1 << 16

func readNodes(t *table) NodeTable {
	return NodeTable{
		Names: t.words("names", nodeNames),
		Overrides: topology.Overrides{
			CPUs:   parsed(t, "cpus", between(0, maxCPUs)),
			Memory: parsed(t, "memory", topology.ParseBytes),
			SMT:    choice(t, "smt", topology.EachThread, topology.WholeCores, topology.FirstThread),
			GPUs: each(t, "gpus", func(entry string) (string, error) {
				if !strings.HasPrefix(entry, "/") && !strings.Contains(entry, ":/") {
					return "", fmt.Errorf(`%q is not a device; write "/dev/nvidia0", or with a type, "a100:/dev/nvidia0"`, entry)
				}
				return entry, nil
			}),
		},
		Voter:           t.flag("voter"),
		ExclusiveLimits: choice(t, "exclusive_limits", "node", "request", "none"),
		SwapPercent: parsed(t, "swap", func(s string) (int, error) {
			number, marked := strings.CutSuffix(s, "%")
			percent, err := between(0, 10_000)(strings.TrimSpace(number))
			if err != nil || !marked && percent != 0 {
				return 0, fmt.Errorf(`%q is not a share of a job's memory; write one like "10%%"`, s)
			}
			return percent, nil
		}),
		MaxProcesses:   or(t.count("max_processes"), 0),
		Features:       t.words("features", splitWords),
		Scratch:        or(t.file("scratch"), ""),
		Prolog:         t.file("prolog"),
		Epilog:         t.file("epilog"),
		Mounts:         each(t, "mounts", absolute),
		HealthCommand:  t.text("health_command"),
		HealthInterval: t.period("health_interval", time.Second, 0),
	}
}

// Node is the settings of one node, with every table that names it applied.
type Node struct {
	Overrides topology.Overrides `json:"overrides"`
	// Host lacks its Hardware, which topology.Offer makes from the machine and Overrides.
	Host     contract.HostSettings `json:"host"`
	Voter    bool                  `json:"voter"`
	Features []string              `json:"features,omitzero"`
	Health   Health                `json:"health,omitzero"`
}

// Health is what must be in order for a node to take work.
type Health struct {
	Mounts   []string      `json:"mounts,omitzero"`
	Command  string        `json:"command,omitzero"`
	Interval time.Duration `json:"interval"`
}

// Node resolves the settings of a node from the tables that name it, in any case.
func (s *Settings) Node(name string) Node { return s.resolve(name, containsAnyCase) }

// NodeInFormat1 is Node for a state of format 1, in which only an exact name matches.
func (s *Settings) NodeInFormat1(name string) Node { return s.resolve(name, slices.Contains[[]string]) }

func (s *Settings) resolve(name string, contains func([]string, string) bool) Node {
	n := Node{
		Overrides: topology.Overrides{Pretend: s.Pretend},
		Host:      contract.HostSettings{ExclusiveLimits: "node", KillWait: s.KillWait, ScratchDir: "/tmp"},
		Voter:     true,
		Health:    Health{Interval: 30 * time.Second},
	}
	for _, t := range s.Nodes {
		if t.Names != nil && !contains(t.Names, name) {
			continue
		}
		o := &n.Overrides
		h := &n.Host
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
