package state

import (
	"fmt"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
	"skerry/topology"
)

// Entry is one record of the raft log. It holds one change, or none if it only proves that its leader has a majority.
// A KILL is the exception: it has both Cancelled and Signalled.
type Entry struct {
	// Format decides by which rules the entry is applied.
	Format int `json:"format"`
	// At is stamped by the leader, so that replicas agree on the time.
	At time.Time `json:"at"`
	// Call is the id of the user's call behind the entry. A second entry with that id changes nothing.
	Call string `json:"call,omitzero"`
	By   Caller `json:"by,omitzero"`

	// These change the cluster as a whole.
	Began        *Began           `json:"began,omitzero"`
	Configured   *config.Settings `json:"configured,omitzero"`
	ClockSeen    *Clock           `json:"clock_seen,omitzero"`
	ClockAdopted *Clock           `json:"clock_adopted,omitzero"` // From now on, times are on this clock.
	Upgraded     int              `json:"upgraded,omitzero"`      // Every node now reads this format.

	// These are about nodes.
	NodeJoined   *Joined      `json:"node_joined,omitzero"`
	NodeLost     string       `json:"node_lost,omitzero"` // This node has been silent for too long.
	NodesChanged *NodeChange  `json:"nodes_ordered,omitzero"`
	Reported     *NodeEvents  `json:"reported,omitzero"`
	Reserved     *Reservation `json:"reserved,omitzero"`
	// Rebooting moves reboots on that admins have asked for.
	Rebooting *RebootProgress `json:"rebooting,omitzero" format:"2"`

	// These are about jobs.
	Submitted   *Submission          `json:"submitted,omitzero"`
	Planned     *Plan                `json:"planned,omitzero"`
	StepCreated *NewStep             `json:"step_created,omitzero"`
	Cancelled   *schema.JobFilter    `json:"cancelled,omitzero"`
	Signalled   *schema.Cancellation `json:"signalled,omitzero" format:"2"`
	Controlled  *schema.JobControl   `json:"controlled,omitzero"`
	Updated     *Update              `json:"updated,omitzero"`
	Released    *schema.Released     `json:"released,omitzero"`
	Stopped     *Stop                `json:"stopped,omitzero"`
	Forgotten   []job.ID             `json:"forgotten,omitzero"` // These ended long enough ago to leave the state.

	// IdleWarned warns the owner of a run whose GPUs are idle, or withdraws the warning.
	IdleWarned *IdleWarned `json:"idle_warned,omitzero" format:"2"`

	// Notified says what became of mail and of posts to webhooks.
	Notified *OutboxUpdate `json:"notified,omitzero" format:"2"`

	// These only make audit records. Leads is the name of the term's leader.
	Leads       string  `json:"leads,omitzero" format:"2"`
	BackupBegan bool    `json:"backup_began,omitzero" format:"2"`
	Health      *Health `json:"health,omitzero" format:"2"`

	// These are about jobs and steps that come in pieces. Unstaged drops those of a call.
	Staged   *Piece `json:"staged,omitzero" format:"2"`
	Unstaged string `json:"unstaged,omitzero" format:"2"`
	// StagedBytes goes with Submitted or StepCreated, whose Bulk is then the pieces of Call, which have this size.
	StagedBytes int `json:"staged_bytes,omitzero" format:"2"`

	// Abandoned goes with Cancelled, when srun or salloc gave up for this reason and its user did not cancel.
	Abandoned string `json:"abandoned,omitzero" format:"2,optional"`
	// Recovered goes with the hold that follows a recovery. It is written in format 1 too, since the backup
	// may be of that format, and a voter that ignores it lacks only the words of `skerry why`.
	Recovered bool `json:"recovered,omitzero"`
}

// Decode reads an entry of the log. A field that this release does not know is an error, since a voter that skipped
// it would no longer agree with the others.
func Decode(data []byte) (*Entry, error) {
	entry := new(Entry)
	err := wire.UnmarshalStrictly(data, entry)
	if err == nil && entry.Format <= schema.Format {
		return entry, nil
	}
	var head struct {
		Format int `json:"format"`
	}
	if wire.Unmarshal(data, &head) == nil && head.Format > schema.Format {
		return nil, newerFormat(head.Format)
	}
	return nil, fmt.Errorf("an entry of the log holds something that this skerry does not know (%w); "+
		"upgrade skerry on this node to the release that the leader runs", err)
}

func newerFormat(format int) error {
	return fmt.Errorf("the cluster's state is in format %d, and this skerry reads up to %d; "+
		"upgrade skerry on this node", format, schema.Format)
}

// Caller is who made a call.
type Caller struct {
	UID   uint32 `json:"uid,omitzero"`
	Name  string `json:"name,omitzero"`
	Admin bool   `json:"admin,omitzero"`
}

// Owns reports whether the caller may change a job and read its private parts.
func (c Caller) Owns(j *job.Job) bool { return c.Admin || c.UID == j.User.UID }

// Began opens a leader's term.
type Began struct {
	Epoch uint64 `json:"epoch,omitzero"`
	Alone bool   `json:"alone,omitzero"`
	// Settings are the leader's file. They count only at a founding, or in a cluster of one.
	Settings *config.Settings `json:"settings,omitzero"`
}

// Clock is how far a node's clock is ahead of the one that the state's times are on.
type Clock struct {
	Node  string        `json:"node"`
	Ahead time.Duration `json:"ahead"`
}

// Joined is what a node says of itself in its hello.
type Joined struct {
	Name string `json:"name"`
	// Journal identifies the node's record of runs. A new one means that the old is lost, with what ran.
	Journal string           `json:"journal"`
	Address string           `json:"address,omitzero"`
	Machine topology.Machine `json:"machine"`
	Version string           `json:"version,omitzero"`
	Format  int              `json:"format"` // This is the newest that it reads.
	Booted  time.Time        `json:"booted,omitzero"`
	// Boot is different after each reboot of the machine.
	Boot string `json:"boot,omitzero" format:"2,optional"`
	// Holds is the runs that its supervisor has on record.
	Holds []job.Run `json:"holds,omitzero"`
	// Stopped is the time before this daemon's start in which the node had none.
	Stopped schema.Outage `json:"stopped,omitzero" format:"2,optional"`
	// RunsContainers says that it has an Apptainer that works.
	RunsContainers bool `json:"runs_containers,omitzero" format:"2,optional"`
}

// NodeChange is an admin's update of nodes. Silent names those of them that the leader has not heard from lately.
type NodeChange struct {
	schema.NodeUpdate
	Silent []string `json:"silent,omitzero"`
}

// Health says that a node has begun to fail its health checks or, without a Sickness, to pass them again.
type Health struct {
	Node     string `json:"node"`
	Sickness string `json:"sickness,omitzero"`
}

// NodeEvents is what happened on a node. Applying it twice changes nothing.
type NodeEvents struct {
	Node         string           `json:"node"`
	Events       []contract.Event `json:"events,omitzero"`
	ProcessExits []ProcessExit    `json:"departures,omitzero"`
	Deliveries   []Delivery       `json:"deliveries,omitzero" format:"2"`
	// NotStarted lists those of the runs that end in Events which were stopped before they reached the node.
	NotStarted []job.Run `json:"not_started,omitzero" format:"2,optional"`
	Retries    []Retry   `json:"retries,omitzero" format:"2"` // The leader adds these.
}

// ProcessExit is the end of a watched process.
type ProcessExit struct {
	Job     job.ID      `json:"job"`
	Process job.Process `json:"process"`
	Exit    *job.Exit   `json:"exit,omitzero"` // This is nil when the kernel cannot tell.
}

// Reservation sets the reservation of its name, or deletes it.
type Reservation struct {
	job.Reservation
	Delete bool `json:"delete,omitzero"`
}

// Submission is a job that the leader has admitted.
type Submission struct {
	Job     job.Job      `json:"job"` // Apply gives it its id.
	Program *job.Program `json:"program,omitzero"`
	Past    PastResults  `json:"past,omitzero"`
}

// Plan is the scheduler's decisions, made when the state had seen that many Edits.
type Plan struct {
	Edits   uint64             `json:"edits,omitzero"`
	Starts  []sched.Start      `json:"starts,omitzero"`
	Preempt []sched.Preemption `json:"preempt,omitzero"`
}

// NewStep is a step that the leader has laid out.
type NewStep struct {
	Run     job.Run     `json:"run"`
	Step    job.Step    `json:"step"` // Apply gives it its id.
	Program job.Program `json:"program"`
}

// Update is a change that the leader has admitted for each of its targets.
type Update struct {
	Change  schema.JobUpdate `json:"change"`
	Targets []Target         `json:"targets"`
	Past    PastResults      `json:"past,omitzero"`
	Refused []*schema.Error  `json:"refused,omitzero"` // The leader refused these jobs, and the answer lists them.
}

// Target is one job to update, as it stood when the leader looked, with its new partition and time limit.
type Target struct {
	Run       job.Run       `json:"run"`
	Indexes   job.Indexes   `json:"indexes,omitzero"` // These are the elements, if the job is of an array.
	State     job.State     `json:"state"`
	Partition string        `json:"partition"`
	TimeLimit time.Duration `json:"time_limit,omitzero"`
}

// Stop ends a job for a cause that the leader found.
type Stop struct {
	Run   job.Run   `json:"run"`
	Cause job.Cause `json:"cause"`
}
