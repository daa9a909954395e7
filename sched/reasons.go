package sched

import "skerry/job"

// Slurm's codes for why a job waits.
const (
	Resources       job.Reason = "Resources" // It is next, and waits for room.
	Priority        job.Reason = "Priority"  // It waits behind another job.
	HeldByUser      job.Reason = "JobHeldUser"
	HeldByAdmin     job.Reason = "JobHeldAdmin"
	BeginTime       job.Reason = "BeginTime"
	Dependency      job.Reason = "Dependency"
	DependencyNever job.Reason = "DependencyNeverSatisfied"
	ArrayLimit      job.Reason = "JobArrayTaskLimit"
	Cleaning        job.Reason = "Cleaning"        // Its last run has not left its nodes.
	DeadlineMissed  job.Reason = "DeadLine"        // The leader is about to end it.
	Reservation     job.Reason = "Reservation"     // Its own reservation is not open.
	NodesDown       job.Reason = "ReqNodeNotAvail" // It needs nodes that are down or drained.
	NodesReserved   job.Reason = "ReqNodeNotAvail, May be reserved for other job"
	Maintenance     job.Reason = "ReqNodeNotAvail, Reserved for maintenance"

	// The settings or the nodes have changed since it was admitted.
	BadConstraints     job.Reason = "BadConstraints"
	PartitionConfig    job.Reason = "PartitionConfig"
	PartitionTimeLimit job.Reason = "PartitionTimeLimit"
	PartitionNodeLimit job.Reason = "PartitionNodeLimit"
	ReservationDeleted job.Reason = "ReservationDeleted"

	// Its owner is at a limit.
	JobLimit    job.Reason = "QOSMaxJobsPerUserLimit"
	CPULimit    job.Reason = "QOSMaxCpuPerUserLimit"
	GPULimit    job.Reason = "QOSMaxGRESPerUser"
	MemoryLimit job.Reason = "QOSMaxMemoryPerUser"
	NodeLimit   job.Reason = "QOSMaxNodePerJobLimit"
)

func waitsForRoom(r job.Reason) bool {
	return r == Resources || r == Priority || r == Maintenance || r == NodesReserved
}
