package slurm

import (
	"fmt"
	"strings"

	"skerry/job"
)

// jobStates has all of Slurm's states, because clients filter by ones that never occur here.
var jobStates = [...]struct {
	state job.State
	code  string
}{
	{job.Pending, "PD"}, {job.Running, "R"}, {job.Suspended, "S"}, {job.Completing, "CG"}, {job.Completed, "CD"},
	{job.Failed, "F"}, {job.Cancelled, "CA"}, {job.Timeout, "TO"}, {job.OutOfMemory, "OOM"}, {job.NodeFail, "NF"},
	{job.Preempted, "PR"}, {job.Deadline, "DL"}, {job.Requeued, "RQ"},
	{"BOOT_FAIL", "BF"}, {"CONFIGURING", "CF"}, {"RESV_DEL_HOLD", "RD"}, {"REQUEUE_FED", "RF"}, {"REQUEUE_HOLD", "RH"},
	{"RESIZING", "RS"}, {"REVOKED", "RV"}, {"SIGNALING", "SI"}, {"SPECIAL_EXIT", "SE"}, {"STAGE_OUT", "SO"}, {"STOPPED", "ST"},
}

func stateCode(state job.State) string {
	for _, known := range jobStates {
		if known.state == state {
			return known.code
		}
	}
	return string(state)
}

// parseStates reads names and codes in any case, or "all".
func parseStates(text string) ([]job.State, error) {
	var states []job.State
	for _, word := range splitList(strings.ToUpper(text)) {
		before := len(states)
		for _, known := range jobStates {
			if word == "ALL" || word == known.code || word == string(known.state) {
				states = append(states, known.state)
			}
		}
		if len(states) == before {
			return nil, fmt.Errorf("Invalid job state specified: %.40q; write all, or states such as PENDING, RUNNING, PD and R", word)
		}
	}
	return states, nil
}

// recordedState is a state as accounting has it, where a job runs until it has ended.
func recordedState(state job.State) job.State {
	if state == job.Completing {
		return job.Running
	}
	return state
}
