package contract

// The daemon reads the node's GPUs and passes each reading to the supervisor, which knows whose the processes are.

import (
	"time"

	"skerry/job"
	"skerry/topology"
)

// GPUReading is what one card was doing at one moment.
type GPUReading struct {
	Card topology.GPUID `json:"card"`
	// Load is the percentage of the time in which it worked. It is nil if the driver does not tell.
	Load *int `json:"load,omitzero"`
	// Used is all the memory in use, including that of the display and of the driver.
	Used job.Bytes `json:"used,omitzero"`
	// Processes lists those that compute on the card.
	Processes []GPUProcess `json:"processes,omitzero"`
	// Opaque says that the card has work whose process cannot be told. That may be the work of any job on it.
	Opaque bool `json:"opaque,omitzero"`
}

// GPUProcess is a process that has memory on a card.
type GPUProcess struct {
	PID int `json:"pid"`
	// Name is that of its program, without a directory or arguments.
	Name   string    `json:"name,omitzero"`
	User   string    `json:"user,omitzero"`
	Memory job.Bytes `json:"memory,omitzero"`
}

// GPUOwners is a supervisor's answer to a set of readings.
type GPUOwners struct {
	// PIDs lists the processes of the readings that belong to its runs.
	PIDs []int `json:"pids,omitzero"`
	// Holds has an item for each run on each card that was read.
	Holds []GPUHold `json:"holds,omitzero"`
}

// GPUHold says that a run has a card, or a share of it.
type GPUHold struct {
	Card topology.GPUID `json:"card"`
	Use  RunOnGPU       `json:"use"`
}

// RunOnGPU is what one run is doing on one card.
type RunOnGPU struct {
	Run job.Run `json:"run"`
	// Load is the card's while the run may have a process there, and otherwise zero.
	Load       int       `json:"load,omitzero"`
	PeakMemory job.Bytes `json:"peak_memory,omitzero"`
	// Idle is how long the run has been seen not to use the card.
	Idle time.Duration `json:"idle,omitzero"`
}

// GPUStatus is what a node tells the leader of one card, with each heartbeat.
type GPUStatus struct {
	Card topology.GPUID `json:"card"`
	// Fault is the driver's word for a card that has stopped answering. The other fields are then zero.
	Fault string `json:"fault,omitzero"`
	// Unread says why the memory of its processes cannot be read just now. It takes no new shares meanwhile.
	Unread string `json:"unread,omitzero"`
	// Load and Used are those of the latest reading, if Read is set.
	Read bool      `json:"read,omitzero"`
	Load *int      `json:"load,omitzero"`
	Used job.Bytes `json:"used,omitzero"`
	// OutsideMemory is that of all the processes that belong to no job, and Outsiders lists the largest of them.
	OutsideMemory job.Bytes    `json:"outside_memory,omitzero"`
	Outsiders     []GPUProcess `json:"outsiders,omitzero"`
	// Runs lists those that hold the card.
	Runs []RunOnGPU `json:"runs,omitzero"`
}

// IdleTime is how long a run has left the card idle, or zero.
func (s *GPUStatus) IdleTime(run job.Run) time.Duration {
	for _, use := range s.Runs {
		if use.Run == run {
			return use.Idle
		}
	}
	return 0
}
