package state

import (
	"maps"
	"math"

	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
)

// This file is the cluster's settings and format, and the scheduler's view that follows from them.

// Cluster is the scheduler's view as far as the state knows it, without who is silent or sick just now.
func (s *State) Cluster() *sched.Cluster {
	if s.cluster == nil {
		var nodes []sched.Node
		for _, n := range s.Nodes() {
			nodes = append(nodes, n.ForScheduler())
		}
		s.cluster = sched.NewCluster(nodes, s.Policy(), s.Reservations)
	}
	return s.cluster
}

// ClusterUnder returns a function that gives what Cluster would be under other settings. That needs no lock.
func (s *State) ClusterUnder(settings *config.Settings) func() *sched.Cluster {
	other := &State{Header: s.Header, nodes: maps.Clone(s.nodes)}
	other.Settings = settings
	return func() *sched.Cluster {
		for _, n := range other.nodes {
			other.storeNode(*n)
		}
		return other.Cluster()
	}
}

// Policy is that of the settings, with its nodes' names as the nodes spell them.
func (s *State) Policy() sched.Policy {
	if s.Format < 2 {
		return s.Settings.Policy
	}
	return s.Settings.PolicyFor(s.NodeNames())
}

// recoverySkip moves job ids past any that were given out and then lost with the majority.
const recoverySkip = 100_000

// begin applies the first entry of a leader's term.
func (s *State) begin(b *Began) {
	if s.Settings != nil && b.Epoch > s.Epoch {
		s.LastJob = s.NextJob() - 1 + recoverySkip
	}
	if s.Epoch != 0 && b.Epoch > s.Epoch {
		s.auditRecovery()
	}
	if s.Settings == nil || s.Alone {
		s.auditSettings(b.Settings, Caller{})
		s.configure(b.Settings, Caller{})
	}
	s.Epoch = b.Epoch
	s.Alone = b.Alone
}

// configure stores new settings, and works out anew what each node offers.
func (s *State) configure(settings *config.Settings, by Caller) {
	s.keepVersion(settings, by)
	s.Settings = settings
	s.keepTotalsOfPartitions()
	for _, n := range s.nodes {
		s.storeNode(*n)
	}
	s.clusterChanged()
}

// upgrade raises the format of the log, and migrates what the state holds.
func (s *State) upgrade(format int) {
	format = min(format, s.CommonFormat(), schema.Format) // An older node may have joined meanwhile.
	if format > s.Format {
		if s.Format < 2 {
			s.identifyGPUs()
		}
		s.Format = format
		s.configure(s.Settings, Caller{}) // The format decides how the settings apply.
		s.auditUpgrade()
	}
}

// CommonFormat is the newest format that every node reads, those that are off included.
func (s *State) CommonFormat() int {
	format := math.MaxInt
	for _, n := range s.nodes {
		format = min(format, n.Format)
	}
	return format
}
