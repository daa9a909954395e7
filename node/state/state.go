// Package state is the cluster's replicated state, and the one function that changes it.
//
// [State.Apply] serves live work, failover and restart alike. It reads no clock
// and no disk, and never depends on the order of a map, so every replica that
// applies the same entries holds the same state. It checks each event again,
// since the state may have moved on after the leader decided, and it goes by
// the rules of the format that the entry was written in.
//
// A State is not safe for concurrent use, but the jobs and nodes that it hands
// out never change, and may be read without a lock.
package state

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

// Header is the part of the state that is not a collection.
type Header struct {
	Format int    `json:"format"`
	Epoch  uint64 `json:"epoch,omitzero"`
	// Alone says that the settings came from a cluster of one, and give way to those of a founding.
	Alone        bool              `json:"alone,omitzero"`
	Settings     *config.Settings  `json:"settings,omitzero"` // Nil until founding.
	Reservations []job.Reservation `json:"reservations,omitzero"`
	Ledger       sched.Ledger      `json:"ledger"`
	LastJob      job.ID            `json:"last_job,omitzero"`
	LastRow      uint64            `json:"last_row,omitzero"` // The number of the newest row of history.
	// Edits counts the changes that void a plan made before them.
	Edits uint64 `json:"edits,omitzero"`
}

// State is everything that the replicas agree on. Only Apply may change its Header.
type State struct {
	Header
	nodes    map[string]*Node
	jobs     map[job.ID]*job.Job
	arrays   map[job.ID]*tally
	programs map[job.ID]map[job.StepID]program
	signals  map[job.ID]signals // Of the jobs that are booked.
	answers  answers

	// The rest is derived from the above.
	pending, booked, ended roster
	involved               map[string]idSet // By node: jobs with a share or a watched process there.
	waiters                map[job.ID]idSet // By job: those whose dependency names it.
	namesakes              map[jobName]*namesakes
	cluster                *sched.Cluster

	// These live for one Apply.
	now          time.Time
	entryFormat  int
	effects      Effects
	recheck      []job.ID
	changed      idSet
	counterparts []counterparts
	pairs        []pair
}

// New makes the state of a cluster before its founding.
func New() *State {
	return &State{
		Header:    Header{Format: 1},
		nodes:     map[string]*Node{},
		jobs:      map[job.ID]*job.Job{},
		arrays:    map[job.ID]*tally{},
		programs:  map[job.ID]map[job.StepID]program{},
		changed:   idSet{},
		signals:   map[job.ID]signals{},
		answers:   answers{byID: map[string]Answer{}},
		involved:  map[string]idSet{},
		waiters:   map[job.ID]idSet{},
		namesakes: map[jobName]*namesakes{},
	}
}

// Job finds a job, or returns nil.
func (s *State) Job(id job.ID) *job.Job { return s.jobs[id] }

// Pending lists the waiting jobs by id. Like Booked and Ended, its result never changes.
func (s *State) Pending() []*job.Job { return s.pending.list() }

// Waiting counts the records of Pending, without listing them.
func (s *State) Waiting() int { return len(s.pending.ids) - s.pending.holes }

// Booked lists the jobs that hold a share of some node.
func (s *State) Booked() []*job.Job { return s.booked.list() }

// Ended lists the jobs that have ended, hold nothing, and have not yet been forgotten.
func (s *State) Ended() []*job.Job { return s.ended.list() }

// Involving lists the jobs that have a share of the node, or a process on it to watch.
func (s *State) Involving(node string) []job.ID { return s.involved[node].sorted() }

// Node finds a node, or returns nil.
func (s *State) Node(name string) *Node { return s.nodes[name] }

// Nodes lists the nodes by name.
func (s *State) Nodes() []*Node {
	return slices.SortedFunc(maps.Values(s.nodes), func(a, b *Node) int { return topology.CompareNames(a.Name, b.Name) })
}

type idSet map[job.ID]struct{}

func (set idSet) sorted() []job.ID { return slices.Sorted(maps.Keys(set)) }

// mark adds id to or drops it from one of several sets, and keeps no empty set.
func mark[K comparable](sets map[K]idSet, key K, id job.ID, member bool) {
	switch {
	case member && sets[key] == nil:
		sets[key] = idSet{id: {}}
	case member:
		sets[key][id] = struct{}{}
	default:
		delete(sets[key], id)
		if len(sets[key]) == 0 {
			delete(sets, key)
		}
	}
}
