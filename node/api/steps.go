package api

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

// The calls on steps.
const (
	CreateStep Call[NewStep, CreatedStep] = "create_step"
	// AwaitStep returns the step once it has ended or has been told to stop.
	AwaitStep Call[StepOf, *job.Step] = "await_step"
	// Attach connects its caller to the tasks of a step on one node.
	Attach Stream[Attachment] = "attach"
	// Shortcut offers a way to the same streams that passes through no daemon.
	Shortcut Call[Attachment, Offer] = "shortcut"
	// Stats asks the nodes of a running job what it uses now. A node that does not answer is left out.
	Stats Call[job.ID, map[string]contract.LiveUsage] = "stats"
	// Adopt moves a login into its user's newest job on this node.
	Adopt Call[Adoption, job.ID] = "adopt"
	// Script returns the batch script of a job that has not left the queue.
	Script Call[job.Ref, string] = "script"
)

// NewStep asks for a step, which ends if its caller dies.
type NewStep struct {
	Job     job.ID          `json:"job"`
	Request job.StepRequest `json:"request"`
	Program job.Program     `json:"program"`
	// Command is what the record shows in place of the program's arguments: the command line of an mpirun.
	Command []string `json:"command,omitzero"`
	// Timeout is how long to wait for other steps to make room. Zero is for ever.
	Timeout time.Duration `json:"patience,omitzero"`
}

// CreatedStep has the new Step or, when Timeout ran out, the steps in the way.
type CreatedStep struct {
	Job       *job.Job     `json:"job"` // Without its steps.
	Step      *job.Step    `json:"step,omitzero"`
	BlockedBy []job.StepID `json:"blocked_by,omitzero"`
}

// StepOf names a step.
type StepOf struct {
	Run  job.Run    `json:"run"`
	Step job.StepID `json:"step"`
}

// Attachment names a step's part on one node.
type Attachment struct {
	StepOf
	Node string `json:"node"`
}

// Offer is good for one TCP connection, for some seconds. The caller sends the ticket, and then speaks package tunnel.
type Offer struct {
	Address string `json:"address"`
	Ticket  []byte `json:"ticket"`
	Secret  []byte `json:"secret"`
}

// Adoption names a process of a login that is being set up. Only root may ask.
type Adoption struct {
	UID uint32 `json:"uid"`
	PID int    `json:"pid"` // Zero only asks which job it would be.
}
