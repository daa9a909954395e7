package state

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
	"skerry/topology"
)

// Header is the part of the state that is not a collection.
type Header struct {
	// Format is that of the log's new entries. It rises when every node reads a newer one.
	Format int `json:"format"`
	// Epoch rises with each recovery from a lost majority.
	Epoch uint64 `json:"epoch,omitzero"`
	// Alone says that the settings came from a cluster of one, and give way to those of a founding.
	Alone bool `json:"alone,omitzero"`
	// Settings is nil until the cluster is founded.
	Settings     *config.Settings  `json:"settings,omitzero"`
	Reservations []job.Reservation `json:"reservations,omitzero"`
	Ledger       sched.Ledger      `json:"ledger"`
	// LastJob is the highest job id so far, and LastRow is the number of the newest row of history.
	LastJob job.ID `json:"last_job,omitzero"`
	LastRow uint64 `json:"last_row,omitzero"`
	// Edits counts the changes that void a plan made before them.
	Edits uint64 `json:"edits,omitzero"`
	// LastAudit is the number of the newest audit record.
	LastAudit uint64 `json:"last_audit,omitzero" format:"2"`
	// Versions has the latest versions of the settings, oldest first. The last is that in force.
	Versions []SettingsVersion `json:"versions,omitzero" format:"2"`
}

// State is everything that the replicas agree on. Only Apply may change its Header.
type State struct {
	Header
	nodes   map[string]*Node
	jobs    map[job.ID]*job.Job
	arrays  map[job.ID]*arrayState
	signals map[job.ID]runSignals // Only booked jobs have signals.
	answers answers
	// auditLogs has what `skerry events` lists.
	auditLogs map[schema.AuditKind]AuditLog
	outbox    Outbox
	totals    schema.Totals

	// scripts holds the programs of batch jobs, and stepPrograms those of live steps. They are counted in users.
	scripts      map[job.ID]*internedProgram
	stepPrograms map[job.ID]map[job.StepID]*internedProgram
	users        map[uint32]*userState
	// staged is what has come of each call's encoded program. Bytes are only appended, so a snapshot needs no copy.
	staged map[string][]byte

	// These indexes are derived from the above. Each job is in exactly one of the three lists.
	pending, booked, ended jobList
	// involved lists, for each node, the jobs that have a booked alloc or a watched process there.
	involved map[string]idSet
	// waiters lists, for each job or array, the waiting jobs whose dependency names it.
	waiters waiterIndex
	// followers lists those of an array's waiters that are shared records, and wait for it with aftercorr.
	followers waiterIndex
	watches   elementWatches
	cluster   *sched.Cluster // This caches Cluster, and is nil after a change.

	// These live for one Apply.
	now         time.Time
	entryFormat int
	effects     Effects
	work        dependencyWork
	restChanges map[job.ID]int // This is where the effects have each shared record's last change by putRest.
}

// New makes the state of a cluster before its founding.
func New() *State {
	return &State{
		Header:      Header{Format: 1},
		nodes:       map[string]*Node{},
		jobs:        map[job.ID]*job.Job{},
		arrays:      map[job.ID]*arrayState{},
		signals:     map[job.ID]runSignals{},
		answers:     answers{byCall: map[string]int{}},
		auditLogs:   map[schema.AuditKind]AuditLog{},
		involved:    map[string]idSet{},
		waiters:     waiterIndex{},
		followers:   waiterIndex{},
		watches:     newElementWatches(),
		work:        dependencyWork{changed: idSet{}},
		restChanges: map[job.ID]int{},

		scripts:      map[job.ID]*internedProgram{},
		stepPrograms: map[job.ID]map[job.StepID]*internedProgram{},
		users:        map[uint32]*userState{},
		staged:       map[string][]byte{},
	}
}

// Job finds a job, or returns nil.
func (s *State) Job(id job.ID) *job.Job { return s.jobs[id] }

// Pending lists the waiting jobs by id. As with Booked and Ended, the list that it returns never changes.
func (s *State) Pending() []*job.Job { return s.pending.all() }

// Booked lists the jobs that have an alloc which its node has not released.
func (s *State) Booked() []*job.Job { return s.booked.all() }

// Ended lists the jobs that have ended, have nothing booked, and have not yet been forgotten.
func (s *State) Ended() []*job.Job { return s.ended.all() }

// Involving lists the jobs that have a booked alloc on the node, or a process on it to watch.
func (s *State) Involving(node string) []job.ID { return s.involved[node].sorted() }

// Node finds a node, or returns nil.
func (s *State) Node(name string) *Node { return s.nodes[name] }

// Nodes lists the nodes by name.
func (s *State) Nodes() []*Node {
	byName := func(a, b *Node) int { return topology.CompareNames(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(s.nodes), byName)
}
