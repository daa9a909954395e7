package sched

import "skerry/job"

// Slurm's codes for why a job waits.
const (
	Resources       job.Reason = "Resources" // It is next, and waits for running jobs to end.
	Priority        job.Reason = "Priority"  // It waits behind another job.
	Licenses        job.Reason = "Licenses"  // It stands for either of those while too few of its licences are free.
	HeldByUser      job.Reason = "JobHeldUser"
	HeldByAdmin     job.Reason = "JobHeldAdmin"
	BeginTime       job.Reason = "BeginTime"
	Dependency      job.Reason = "Dependency"
	DependencyNever job.Reason = "DependencyNeverSatisfied"
	ArrayLimit      job.Reason = "JobArrayTaskLimit"
	Cleaning        job.Reason = "Cleaning"        // Its last run has not left its nodes.
	DeadlineMissed  job.Reason = "DeadLine"        // The leader is about to end it.
	Reservation     job.Reason = "Reservation"     // Its own reservation is not open.
	NodesDown       job.Reason = "ReqNodeNotAvail" // It needs nodes or GPUs that cannot take work.
	NodesReserved   job.Reason = "ReqNodeNotAvail, May be reserved for other job"
	Maintenance     job.Reason = "ReqNodeNotAvail, Reserved for maintenance"
)

// The codes for a job that would now be refused, because the settings or the nodes have changed since it was admitted.
const (
	BadConstraints     job.Reason = "BadConstraints"
	PartitionConfig    job.Reason = "PartitionConfig"
	PartitionTimeLimit job.Reason = "PartitionTimeLimit"
	PartitionNodeLimit job.Reason = "PartitionNodeLimit"
	MemoryPerCPULimit  job.Reason = "MaxMemPerLimit"
	ReservationDeleted job.Reason = "ReservationDeleted"
)

// The codes for a job whose owner is at a limit.
const (
	JobLimit     job.Reason = "QOSMaxJobsPerUserLimit"
	CPULimit     job.Reason = "QOSMaxCpuPerUserLimit"
	MemoryLimit  job.Reason = "QOSMaxMemoryPerUser"
	DeviceLimit  job.Reason = "QOSMaxGRESPerUser" // It serves for GPUs and for counted devices.
	LicenseLimit job.Reason = "QOSMaxLicensePerUser"
	NodeLimit    job.Reason = "QOSMaxNodePerJobLimit"
)

// The codes for a job whose account is at a limit, or has too little left of its budget.
const (
	AccountJobLimit     job.Reason = "AssocGrpJobsLimit"
	AccountCPULimit     job.Reason = "AssocGrpCpuLimit"
	AccountMemoryLimit  job.Reason = "AssocGrpMemLimit"
	AccountDeviceLimit  job.Reason = "AssocGrpGRES"
	AccountLicenseLimit job.Reason = "AssocGrpLicense"
	AccountNodeLimit    job.Reason = "AssocMaxNodePerJobLimit"
	CPUBudget           job.Reason = "AssocGrpCPUMinutesLimit"
	GPUBudget           job.Reason = "AssocGrpGRESMinutes"
)

// waitsForItsTurn reports whether only other jobs or reservations are in the way, so that a start can be planned.
func waitsForItsTurn(r job.Reason) bool {
	return r == Resources || r == Priority || r == Licenses || r == Maintenance || r == NodesReserved
}
