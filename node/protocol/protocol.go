// Package protocol is the messages between the leader and the other nodes.
package protocol

import (
	"strconv"
	"strings"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/state"
)

// The subjects of the hub.
const (
	ReportSubject = "report" // Report, from a node.
	CallSubject   = "call"   // Call, from a node's daemon, answered with Reply.
)

// CallProtocol carries one Call and its Reply over a direct stream. For api.Backup, the file follows.
const CallProtocol = "call"

// AssignmentsSubject is where a node hears Assignments.
func AssignmentsSubject(node string) string { return "orders." + node }

// The pace of the exchange between the leader and a node.
const (
	HeartbeatEvery = 2 * time.Second
	// ResendAfter is how long either side waits for its word to take effect before repeating it.
	ResendAfter = time.Second
	// MaxLongPoll is how long the leader keeps a call that waits for something, before it answers Again.
	MaxLongPoll = 20 * time.Second
	// ReadFileEvery is how often a node looks whether its config file was edited.
	ReadFileEvery = 2 * time.Second

	// MessageBudget is the encoded bytes of jobs, steps or events after which the rest waits for the next message.
	MessageBudget = 512 << 10
)

// NodeReport is all that a node says to the leader. It may be lost, repeated or late.
//
// A node opens a session with a Hello whenever it reaches a leader. The leader
// commits that before it gives any order, which proves that its state is no older
// than that of any leader whom the node has obeyed.
type NodeReport struct {
	Node    string `json:"node"`
	Session string `json:"session"`
	Hello   *Hello `json:"hello,omitzero"`
	Acked   uint64 `json:"acked,omitzero"` // The Seq of the latest Assignments.

	// These are repeated until Assignments no longer ask for what they are about.
	Events       []contract.Event    `json:"events,omitzero"`
	ProcessExits []state.ProcessExit `json:"departures,omitzero"`
	Deliveries   []state.Delivery    `json:"deliveries,omitzero"`
	NotStarted   []job.Run           `json:"not_started,omitzero"` // As in state.NodeEvents.

	Heartbeat *Heartbeat `json:"vitals,omitzero"`
	// Lease asks for a lease, and is the time of asking on the node's own clock.
	Lease time.Duration `json:"lease,omitzero"`
}

// HasFacts reports whether there is anything to commit.
func (r *NodeReport) HasFacts() bool { return len(r.Events)+len(r.ProcessExits)+len(r.Deliveries) > 0 }

// Hello opens a session.
type Hello struct {
	state.Joined
	Unenforced []contract.UnenforcedLimit `json:"gaps,omitzero"`
}

// Heartbeat is how a node is now. The leader keeps the latest, in memory.
type Heartbeat struct {
	Clock time.Time `json:"clock"`
	// Unchecked is set until its health has been checked, and Sick says what the check found.
	Unchecked bool     `json:"unchecked,omitzero"`
	Sick      string   `json:"sick,omitzero"`
	Stuck     []string `json:"stuck,omitzero"`
	// Problems is for the admin. One that makes the node unfit is in Sick too.
	Problems []contract.Problem `json:"troubles,omitzero"`
	// Strays counts runs that the leader does not want and that have yet to die.
	Strays     int       `json:"strays,omitzero"`
	CPUTime    []CPUTime `json:"cpu_time,omitzero"` // Of the runs that have such a limit on several nodes.
	Load       float64   `json:"load,omitzero"`
	FreeMemory job.Bytes `json:"free_memory,omitzero"`
	Digest     string    `json:"digest,omitzero"` // Of the settings in the node's own file.
}

// CPUTime is what a run has used on one node so far.
type CPUTime struct {
	Run  job.Run       `json:"run"`
	Used time.Duration `json:"used"`
}

// Assignments is all that the leader says to a node. Each is made afresh from the
// committed state, and a node ignores one that is not newer than the last. So
// nothing that a node has been told to forget can be started again by a late message.
type Assignments struct {
	Session string `json:"session"`
	Seq     uint64 `json:"seq,omitzero"`
	// Greet asks for a new Hello, and Refused says why the last was not accepted.
	Greet   bool   `json:"greet,omitzero"`
	Refused string `json:"refused,omitzero"`

	Settings *NodeSettings  `json:"setup,omitzero"`
	Jobs     []Assignment   `json:"jobs,omitzero"`
	Signals  []DirectSignal `json:"signals,omitzero"`
	// Lease grants the one asked for at that time.
	Lease time.Duration `json:"lease,omitzero"`
}

// NodeSettings is a node's committed settings.
type NodeSettings struct {
	Host    contract.HostSettings `json:"host"`
	Health  config.Health         `json:"health"`
	OffGPUs []int                 `json:"off_gpus,omitzero"`
	Admins  []string              `json:"admins,omitzero"`
	// LimitedUsers and LimitedGroups are the names that have limits of their own.
	LimitedUsers  []string `json:"limited_users,omitzero"`
	LimitedGroups []string `json:"limited_groups,omitzero"`
	// Lease is how long a lease lasts: half of the silence after which the leader reruns a leased job.
	Lease time.Duration `json:"lease"`
}

// Assignment is all that the leader wants of a node about one job.
type Assignment struct {
	Run job.Run `json:"run"`
	// Booked says that the run has a share here. Without it, nothing of the job should remain.
	Booked bool `json:"booked,omitzero"`
	// Job, with only what a launch needs, comes until the node has acknowledged it.
	Job     *job.Job            `json:"job,omitzero"`
	Elapsed time.Duration       `json:"elapsed,omitzero"`
	Control contract.RunControl `json:"terms,omitzero"`
	Steps   []StepAssignment    `json:"steps,omitzero"`   // Those with no result from this node yet.
	Created job.StepID          `json:"created,omitzero"` // Steps below this id exist, or did.
	Later   []job.StepID        `json:"later,omitzero"`   // More such steps, for which this message had no room.
	Watch   []job.Process       `json:"watch,omitzero"`
	Signals []contract.Signal   `json:"signals,omitzero"` // Those that the node has not said it delivered.
}

// StepAssignment is one step that should run. Step and Program come until they are acknowledged.
type StepAssignment struct {
	ID      job.StepID   `json:"id,omitzero"`
	Stop    *job.Cause   `json:"stop,omitzero"`
	Step    *job.Step    `json:"step,omitzero"`
	Program *job.Program `json:"program,omitzero"`
}

// DirectSignal is a signal to deliver once, while the log is of format 1. Numbers rise within a session.
type DirectSignal struct {
	Number uint64          `json:"number"`
	Run    job.Run         `json:"run"`
	Signal contract.Signal `json:"signal"`
}

// Call is a user's call, with what their daemon knows of them.
type Call struct {
	api.Request
	User    job.User      `json:"user"`
	Process job.Process   `json:"process"`
	Parent  *job.Process  `json:"parent,omitzero"` // The mpirun of a step.
	Waited  time.Duration `json:"waited,omitzero"` // Since the user made it.
	// Root is set for root, and for the user who runs a daemon without root.
	Root bool `json:"root,omitzero"`
	// Stream says that the reply goes over a direct stream, and may be of any size.
	Stream bool `json:"stream,omitzero"`
	// Withdrawn says that the caller of the call with this id has hung up.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// Reply answers a Call.
type Reply struct {
	Error *api.Error `json:"error,omitzero"`
	Body  wire.Raw   `json:"body,omitzero"`
	// Again says to repeat the call, and Large to repeat it over a direct stream.
	Again bool `json:"again,omitzero"`
	Large bool `json:"large,omitzero"`
}

// Configure is the call behind api.Reload. Only a daemon makes it.
const Configure api.Call[config.Settings, []string] = "configure"

// ForLeader names the call's format in its operation, if that is not the first. A leader of format 1 reads no
// call's format and would drop the fields that it does not know. This way it refuses, and asks for an upgrade.
func (c Call) ForLeader() Call {
	if c.Format > 1 {
		c.Op += formatMark + strconv.Itoa(c.Format)
	}
	return c
}

const formatMark = " in format "

// Operation undoes ForLeader.
func (c *Call) Operation() (op string, format int) {
	op, number, _ := strings.Cut(c.Op, formatMark)
	format, _ = strconv.Atoi(number) // Without one, any format will do.
	return op, format
}
