package config

// This file reads the [[nodes]] tables, and works out from them the settings of one node.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/launch/contract"
	"skerry/topology"
)

// NodeTable is one [[nodes]] table. A field that is nil or zero leaves the setting as earlier tables made it.
// A list that is empty but not nil clears the setting, so the lists are stored even when they are empty.
type NodeTable struct {
	// Names lists the nodes to which the table applies. Nil means every node.
	Names []string `json:"names,omitzero"`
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
	Workstation     *bool         `json:"workstation,omitzero" format:"2"`
	RebootCommand   *string       `json:"reboot_command,omitzero" format:"2"`
}

func readNodeTable(t *table) NodeTable {
	return NodeTable{
		Names: t.words("names", parseNodeNames),
		Overrides: topology.Overrides{
			CPUs:   readValue(t, "cpus", parseCPUCount),
			Memory: readValue(t, "memory", topology.ParseBytes),
			SMT:    readChoice(t, "smt", topology.EachThread, topology.WholeCores, topology.FirstThread),
			GPUs:   readList(t, "gpus", parseGPUDevice),

			GPUMemory:  readGPUMemory(t.subtable("gpu_memory")),
			GPUSharing: t.boolean("gpu_sharing"),
			Counted:    readCounted(t.subtable("resources")),
		},
		Voter:           t.boolean("voter"),
		ExclusiveLimits: readChoice(t, "exclusive_limits", "node", "request", "none"),
		SwapPercent:     readValue(t, "swap", parseSwapPercent),
		MaxProcesses:    valueOr(t.count("max_processes"), 0),
		Features:        t.words("features", splitWords),
		Scratch:         valueOr(t.absolutePath("scratch"), ""),
		Prolog:          t.absolutePath("prolog"),
		Epilog:          t.absolutePath("epilog"),
		Mounts:          readList(t, "mounts", parseAbsolutePath),
		HealthCommand:   t.text("health_command"),
		HealthInterval:  valueOr(t.duration("health_interval", time.Second), 0),
		Workstation:     t.boolean("workstation"),
		RebootCommand:   t.text("reboot_command"),
	}
}

func parseCPUCount(text string) (int, error) {
	const maxCPUs = 1 << 16 // This bounds what a node may pretend to have.
	return parseIntBetween(text, 0, maxCPUs)
}

// parseGPUDevice accepts PATH and TYPE:PATH.
func parseGPUDevice(text string) (string, error) {
	if strings.HasPrefix(text, "/") || strings.Contains(text, ":/") {
		return text, nil
	}
	return "", fmt.Errorf(`%q is not a device; write "/dev/nvidia0", or with a type, "a100:/dev/nvidia0"`, text)
}

// parseSwapPercent requires the percent sign on all but 0, since a bare number could be meant as a size.
func parseSwapPercent(text string) (int, error) {
	const maxPercent = 10_000
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := parseIntBetween(strings.TrimSpace(number), 0, maxPercent)
	if err != nil || (!hasSign && percent != 0) {
		return 0, fmt.Errorf(`%q is not a share of a job's memory; write one like "10%%"`, text)
	}
	return percent, nil
}

// Node holds the settings of one node: the defaults, with every table that names the node applied in turn.
type Node struct {
	Overrides topology.Overrides `json:"overrides"`
	// Host lacks its Hardware, which topology.Offer makes from the machine and Overrides.
	Host contract.HostSettings `json:"host"`
	// Voter is nil unless a table says whether the node may vote. [Node.MayVote] has the outcome.
	Voter *bool `json:"voter,omitzero"`
	// Workstation says that someone sits at the machine, and may switch it off.
	Workstation bool `json:"workstation,omitzero"`
	// RebootCommand is for the shell. Without one, the node cannot be rebooted.
	RebootCommand string   `json:"reboot_command,omitzero"`
	Features      []string `json:"features,omitzero"`
	Health        Health   `json:"health,omitzero"`
}

// MayVote reports whether the node may be chosen as one of raft's voters.
func (n Node) MayVote() bool { return valueOr(n.Voter, !n.Workstation) }

// VotesAsLastResort reports whether the node may be chosen all the same in a cluster in which no node may vote.
func (n Node) VotesAsLastResort() bool { return n.Workstation && n.Voter == nil }

// Health lists the checks that a node must pass to take work.
type Health struct {
	Mounts   []string      `json:"mounts,omitzero"`
	Command  string        `json:"command,omitzero"`
	Interval time.Duration `json:"interval"`
}

// These apply to a node for which no table sets them.
const (
	defaultExclusiveLimits = "node"
	defaultScratchDir      = "/tmp"
	defaultHealthInterval  = 30 * time.Second
)

// Node returns the settings of a node. A table applies to it whatever the case in which it writes the name.
func (s *Settings) Node(name string) Node {
	return s.resolveNode(name, containsAnyCase)
}

// NodeInFormat1 is Node for a state of format 1, in which only an exact name matches.
func (s *Settings) NodeInFormat1(name string) Node {
	return s.resolveNode(name, containsExactly)
}

func (s *Settings) resolveNode(name string, contains nameMatcher) Node {
	n := Node{
		Overrides: topology.Overrides{Pretend: s.Pretend},
		Host: contract.HostSettings{
			ExclusiveLimits: defaultExclusiveLimits,
			KillWait:        s.KillWait,
			ScratchDir:      defaultScratchDir,
		},
		Health: Health{Interval: defaultHealthInterval},
	}
	for i := range s.Nodes {
		t := &s.Nodes[i]
		if t.Names == nil || contains(t.Names, name) {
			n.override(t)
		}
	}
	return n
}

// override replaces each setting that the table gives.
func (n *Node) override(t *NodeTable) {
	n.Overrides.CPUs = cmp.Or(t.CPUs, n.Overrides.CPUs)
	n.Overrides.Memory = cmp.Or(t.Memory, n.Overrides.Memory)
	n.Overrides.SMT = cmp.Or(t.SMT, n.Overrides.SMT)
	n.Overrides.GPUs = listOr(t.GPUs, n.Overrides.GPUs)
	n.Overrides.GPUMemory = slices.Concat(n.Overrides.GPUMemory, t.GPUMemory)
	n.Overrides.GPUSharing = cmp.Or(t.GPUSharing, n.Overrides.GPUSharing)
	n.Overrides.Counted = overrideCounted(n.Overrides.Counted, t.Counted)

	n.Host.ExclusiveLimits = cmp.Or(t.ExclusiveLimits, n.Host.ExclusiveLimits)
	n.Host.ScratchDir = cmp.Or(t.Scratch, n.Host.ScratchDir)
	n.Host.MaxProcesses = cmp.Or(t.MaxProcesses, n.Host.MaxProcesses)
	n.Host.SwapPercent = valueOr(t.SwapPercent, n.Host.SwapPercent)
	n.Host.Prolog = valueOr(t.Prolog, n.Host.Prolog)
	n.Host.Epilog = valueOr(t.Epilog, n.Host.Epilog)

	n.Voter = cmp.Or(t.Voter, n.Voter)
	n.Workstation = valueOr(t.Workstation, n.Workstation)
	n.RebootCommand = valueOr(t.RebootCommand, n.RebootCommand)
	n.Features = listOr(t.Features, n.Features)

	n.Health.Mounts = listOr(t.Mounts, n.Health.Mounts)
	n.Health.Command = valueOr(t.HealthCommand, n.Health.Command)
	n.Health.Interval = cmp.Or(t.HealthInterval, n.Health.Interval)
}

// listOr returns the fallback only if the list is nil, and not if it is merely empty.
func listOr[T any](list, fallback []T) []T {
	if list == nil {
		return fallback
	}
	return list
}
