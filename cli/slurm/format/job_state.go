package format

import (
	"cmp"
	"strings"

	"skerry/job"
	"skerry/sched"
)

// jobStates has all of Slurm's states with their codes, because clients filter by ones that never occur here.
var jobStates = [...]struct {
	state job.State
	code  string
}{
	{job.Pending, "PD"}, {job.Running, "R"}, {job.Suspended, "S"}, {job.Completing, "CG"}, {job.Completed, "CD"},
	{job.Failed, "F"}, {job.Cancelled, "CA"}, {job.Timeout, "TO"}, {job.OutOfMemory, "OOM"}, {job.NodeFail, "NF"},
	{job.Preempted, "PR"}, {job.Deadline, "DL"}, {job.Requeued, "RQ"},

	{"BOOT_FAIL", "BF"}, {"CONFIGURING", "CF"}, {"RESV_DEL_HOLD", "RD"}, {"REQUEUE_FED", "RF"}, {"REQUEUE_HOLD", "RH"},
	{"RESIZING", "RS"}, {"REVOKED", "RV"}, {"SIGNALING", "SI"}, {"SPECIAL_EXIT", "SE"}, {"STAGE_OUT", "SO"},
	{"STOPPED", "ST"},
}

// JobStates lists every state that Slurm has.
func JobStates() []job.State {
	states := make([]job.State, len(jobStates))
	for i, known := range jobStates {
		states[i] = known.state
	}
	return states
}

// StateCode is the short form of a state, such as "PD".
func StateCode(state job.State) string {
	for _, known := range jobStates {
		if known.state == state {
			return known.code
		}
	}
	return string(state)
}

// Reason is Slurm's code for why the job waits or why it failed, or "None".
func (r JobRow) Reason() string {
	switch r.State {
	case job.Pending:
		return r.pendingReason()
	case job.Failed:
		if r.Cause != nil && (r.Cause.Kind == job.ByBadLaunch || r.Cause.Kind == job.ByNodeFault) {
			return "JobLaunchFailure"
		}
		return "NonZeroExitCode"
	case job.Timeout:
		return "TimeLimit"
	case job.OutOfMemory:
		return "OutOfMemory"
	case job.NodeFail:
		return "NodeDown"
	case job.Deadline:
		return "DeadLine"
	}
	return "None"
}

// pendingReason looks at the hold first, since Wait tells only of the scheduler's last pass.
func (r JobRow) pendingReason() string {
	switch r.Hold {
	case job.HeldByUser:
		return string(sched.HeldByUser)
	case job.HeldByAdmin:
		return string(sched.HeldByAdmin)
	}
	return cmp.Or(string(r.Wait.Reason), "None")
}

// ExitCode writes "status:signal".
func ExitCode(exit job.Exit) string { return Int(exit.Code) + ":" + Int(exit.Signal) }

// outOfMemoryExit is Slurm's mark of a kill for memory, whatever the processes exited with.
var outOfMemoryExit = job.Exit{Signal: 125}

// ShownExit is the exit of the job or the step, as Slurm's listings have it.
func (r JobRow) ShownExit() job.Exit {
	state := r.State
	exit := r.Exit
	if r.Step != nil {
		state = r.Step.State
		exit = r.Step.Exit
	}
	if state == job.OutOfMemory {
		return outOfMemoryExit
	}
	return exit
}

// DerivedExit is the worst exit of the job's numbered steps.
func (r JobRow) DerivedExit() job.Exit {
	var worst job.Exit
	for _, s := range r.Steps {
		if IsNumbered(s) {
			worst = worst.Worse(s.Exit)
		}
	}
	return worst
}

// IsNumbered reports whether srun made a step. The others are the batch step and the extern step.
func IsNumbered(s *job.Step) bool { return s.ID >= 0 }

// Distribution names the way in which a step's ranks went to its nodes, such as "Block".
func Distribution(s *job.Step) string {
	if !IsNumbered(s) {
		return "Unknown"
	}
	kind := string(cmp.Or(s.Layout.Kind, job.Block))
	return strings.ToUpper(kind[:1]) + kind[1:]
}
