package report

// This file is how programs tell problems apart.

import (
	"cmp"
	"strings"
	"unicode"

	"skerry/topology"
)

// ProblemKind sorts problems for programs. The kinds are few and fixed, so that they can be a metric's label.
type ProblemKind string

// docs/monitoring.md says what each of these covers.
const (
	kindLeader      ProblemKind = "leader"
	kindCluster     ProblemKind = "cluster"
	kindVoter       ProblemKind = "voter"
	kindNodeDown    ProblemKind = "node_down"
	kindNodeDrained ProblemKind = "node_drained"
	kindNodeSick    ProblemKind = "node_sick"
	kindNode        ProblemKind = "node"
	kindReboot      ProblemKind = "reboot"
	kindGPU         ProblemKind = "gpu"
	kindConfig      ProblemKind = "config"
	kindClock       ProblemKind = "clock"
	kindVersion     ProblemKind = "version"
	kindUnenforced  ProblemKind = "unenforced"
	kindJob         ProblemKind = "job"
	kindPreemption  ProblemKind = "preemption"
)

// ProblemKinds lists them all.
func ProblemKinds() []ProblemKind {
	return []ProblemKind{
		kindLeader, kindCluster, kindVoter, kindNodeDown, kindNodeDrained, kindNodeSick, kindNode, kindReboot,
		kindGPU, kindConfig, kindClock, kindVersion, kindUnenforced, kindJob, kindPreemption,
	}
}

// IsNews reports whether a problem is worth a message. A preemption is the scheduler's ordinary work.
func (p Problem) IsNews() bool { return p.Kind != kindPreemption }

// Identity is equal for two sightings of one problem. It leaves out the nodes, and the words that change while a
// problem lasts, such as counts, times and the output of commands. What stays is the remedy.
func (p Problem) Identity() string {
	lasting := cmp.Or(p.remedyForAnyNodes, p.What)
	lasting = strings.Join(strings.FieldsFunc(lasting, func(r rune) bool { return !unicode.IsLetter(r) }), " ")
	if p.Kind == kindGPU { // Each card's problem is its own, and the first number is the card's.
		fromNumber := strings.TrimLeftFunc(p.What, func(r rune) bool { return !unicode.IsDigit(r) })
		card, _, _ := strings.Cut(fromNumber, " ")
		lasting += " " + card
	}
	return string(p.Kind) + " " + lasting
}

// On returns the problem as it is on some of its nodes.
func (p Problem) On(nodes []string) Problem {
	p.Nodes = nodes
	p.Remedy = strings.ReplaceAll(p.remedyForAnyNodes, "NODES", topology.Compress(nodes))
	return p
}
