package api

// This file has the calls on steps and on what runs inside a job, with their requests and replies.

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

const (
	// CreateStep starts a step in a running job, once the job's other steps leave room for it.
	CreateStep Call[NewStep, CreatedStep] = "create_step"
	// AwaitStep returns a step once it has ended or has been told to stop.
	AwaitStep Call[StepOf, *job.Step] = "await_step"
	// Attach connects its caller, through the daemons, to the tasks of a step on one node.
	Attach Stream[Attachment] = "attach"
	// Watch is Attach for sattach, which joins the streams beside their srun. Only the job's owner may.
	Watch Stream[Attachment] = "watch"
	// Shortcut offers a way to the same streams that passes through no daemon.
	Shortcut Call[Attachment, Offer] = "shortcut"
	// Stats returns, by node, what a running job uses now. A node that does not answer is left out.
	Stats Call[job.ID, map[string]contract.LiveUsage] = "stats"
	// Processes lists the processes that some jobs, or with none named all, have on this node. Only an admin is told
	// of other users' jobs.
	Processes Call[[]job.ID, []contract.Process] = "processes"
	// Adopt moves a login into its user's newest job on this node, and returns that job's id. Only root may call it.
	Adopt Call[Adoption, job.ID] = "adopt"
	// Script returns a job's batch script to its owner or an admin, for as long as the queue or history keeps it.
	Script Call[job.Ref, string] = "script"
)

// NewStep asks for a step. The step ends if the process that asked for it dies.
type NewStep struct {
	Job     job.ID          `json:"job"`
	Request job.StepRequest `json:"request"`
	Program job.Program     `json:"program"`
	// Command, if set, is recorded in place of the program's arguments. It is the command line of an mpirun.
	Command []string `json:"command,omitzero"`
	// Timeout is how long to wait for other steps to make room. Zero waits for ever.
	Timeout time.Duration `json:"patience,omitzero"`
}

// CreatedStep has the new Step or, when the timeout ran out, the steps that it was BlockedBy.
type CreatedStep struct {
	// Job comes without its steps.
	Job       *job.Job     `json:"job"`
	Step      *job.Step    `json:"step,omitzero"`
	BlockedBy []job.StepID `json:"blocked_by,omitzero"`
}

// StepOf names a step. It needs the run, because each run of a job numbers its steps afresh.
type StepOf struct {
	Run  job.Run    `json:"run"`
	Step job.StepID `json:"step"`
}

// Attachment names the tasks of a step on one node.
type Attachment struct {
	StepOf
	Node string `json:"node"`
}

// Offer is good for one TCP connection to Address, for some seconds. The caller sends the Ticket, and then opens a
// tunnel (package bus/tunnel) with the Secret.
type Offer struct {
	Address string `json:"address"`
	Ticket  []byte `json:"ticket"`
	Secret  []byte `json:"secret"`
}

// Adoption names a process of a login that is being set up, and the user who is logging in.
type Adoption struct {
	UID uint32 `json:"uid"`
	// PID is the process to move. Zero moves nothing, and only asks which job it would be.
	PID int `json:"pid"`
}
