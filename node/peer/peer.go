// Package peer is how one daemon asks another about the jobs on that one's node, without the leader.
//
// A direct stream carries one [Request] and one api.Response. For Attach, Watch and Logs, a stream of bytes follows.
// The asking daemon usually relays all of that to a command unread. A request for the daemon's own node takes the same
// way, less the network.
//
// Daemons trust each other, so the node that answers takes the caller's identity from the request.
package peer

import (
	"log/slog"

	"skerry/job"
	"skerry/launch"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/logs"
	"skerry/node/state"
)

// protocolName is the name of these streams on the bus.
const protocolName = "peer"

// Request asks one thing of a node. Exactly one of its pointers is set.
type Request struct {
	By state.Caller `json:"by"`
	// Attach asks for the input and output of a step's tasks on the node.
	Attach *api.StepOf `json:"attach,omitzero"`
	// Watch asks for the same, beside the step's srun.
	Watch *api.StepOf `json:"watch,omitzero"`
	// Shortcut asks for an api.Offer, with which srun reaches the same streams past the daemons.
	Shortcut *api.StepOf `json:"shortcut,omitzero"`
	// Live asks what a run uses on the node just now.
	Live *job.Run `json:"live,omitzero"`
	// Logs asks for a job's output file. The asking daemon has checked that the caller may read it.
	Logs *logs.Request `json:"logs,omitzero"`
	// Tail is Logs for a request with Last. It is apart, since an older daemon would ignore that and send the file.
	Tail *logs.Request `json:"tail,omitzero"`
}

// Service is both ends of the protocol on one node. Its fields must not change once it is in use.
type Service struct {
	Node   string // It is this node's name.
	Member *consensus.Member
	Agent  *agent.Agent // It is nil on a node that runs no jobs, and so is Runner.
	Runner *launch.Client
	Logs   *logs.Sender
	Log    *slog.Logger
}
