package document

// This file describes a job in the queue.

import (
	"cmp"
	"maps"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/topology"
)

// noThreadSpec is what Slurm writes for a job that keeps no threads for the system.
const noThreadSpec = 32766

func describeJob(r format.JobRow, nodes *nodeIndex) Object {
	const fieldCount = 140 // With room for all, the map need not grow.
	described := make(Object, fieldCount)
	maps.Copy(described, absentFromJobs())
	for _, part := range []Object{jobIdentity(r), jobArray(r), jobTimes(r), jobSize(r), jobPlacement(r), jobFiles(r)} {
		maps.Copy(described, part)
	}
	described["job_resources"] = describeAllocation(r, nodes)
	return described
}

// jobState has Slurm's base state, and then COMPLETING as a flag beside the state that the job will have.
func jobState(j *job.Job) []job.State {
	if j.State != job.Completing {
		return List(j.State)
	}
	if j.Outcome == "" || j.Outcome == job.Requeued {
		return List(job.Pending, job.Completing)
	}
	return List(j.Outcome, job.Completing)
}

// jobIdentity says which job this is, whose it is, and its state.
func jobIdentity(r format.JobRow) Object {
	request := &r.Request
	return Object{
		"job_id":            r.ID,
		"name":              request.Name,
		"cluster":           r.Cluster,
		"user_id":           r.User.UID,
		"user_name":         r.UserName(),
		"group_id":          r.User.GID,
		"group_name":        r.GroupName(),
		"account":           request.Account,
		"qos":               r.QOS(),
		"wckey":             request.WCKey,
		"comment":           request.Comment,
		"batch_flag":        request.Batch,
		"flags":             jobFlags(r),
		"job_state":         jobState(r.Job),
		"state_reason":      r.Reason(),
		"state_description": "",
		"hold":              r.EffectivePriority() == 0,
		"priority":          Set(r.EffectivePriority()),
		"nice":              request.Nice,
		"dependency":        request.Dependency.String(),
		"requeue":           request.Requeue != job.RequeueNever,
		"restart_cnt":       r.Attempt,
		"exit_code":         Exit(r.ShownExit()),
		"derived_exit_code": Exit(r.DerivedExit()),
		"failed_node":       r.FailedNode(),
		"mail_type":         mailTypes(request.MailTypes),
		"mail_user":         cmp.Or(request.MailUser, r.UserName()),
	}
}

// jobFlags has those of Slurm's flags that follow from what the job asked for.
func jobFlags(r format.JobRow) []string {
	request := &r.Request
	shape := request.Shape()
	return trueFlags([]flag{
		{"NO_KILL_INVALID_DEPENDENCY", request.Dependency.Keep},
		{"SPREAD_JOB", shape.Spread},
		{"EXACT_TASK_COUNT_REQUESTED", shape.Tasks > 0},
		{"EXACT_CPU_COUNT_REQUESTED", shape.CPUsPerTask > 0},
		{"JOB_WAS_RUNNING", !r.Started.IsZero()},
		{"EXACT_MEMORY_REQUESTED", shape.MemPerNode+shape.MemPerCPU+shape.MemPerGPU > 0 || shape.AllMemory},
		{"USING_DEFAULT_PARTITION", len(request.Partitions) == 0},
		{"USING_DEFAULT_QOS", request.QOS == ""},
		{"USING_DEFAULT_WCKEY", request.WCKey == ""},
		{"DEPENDENT", r.State == job.Pending && request.Dependency.Verdict() != job.Met},
	})
}

// mailTypeSpellings has the events that documents spell otherwise than --mail-type does.
var mailTypeSpellings = [...]struct{ option, document string }{
	{"INVALID_DEPEND", "INVALID_DEPENDENCY"},
	{"TIME_LIMIT", "TIME=100%"},
	{"TIME_LIMIT_90", "TIME=90%"},
	{"TIME_LIMIT_80", "TIME=80%"},
	{"TIME_LIMIT_50", "TIME=50%"},
}

func mailTypes(events []string) []string {
	spelled := NoFlags()
	for _, event := range events {
		for _, spelling := range mailTypeSpellings {
			if event == spelling.option {
				event = spelling.document
			}
		}
		spelled = append(spelled, event)
	}
	return spelled
}

// MailTypeOption spells an event of a document as --mail-type does.
func MailTypeOption(event string) string {
	for _, spelling := range mailTypeSpellings {
		if strings.EqualFold(event, spelling.document) {
			return spelling.option
		}
	}
	return event
}

// ArrayPlace is where a job is in its array. All is zero or unset for a job that is in none.
type ArrayPlace struct {
	ID job.ID
	// Index is that of a single element, and Waiting lists those of the shared record.
	Index   Number[int64]
	Waiting string
	Limit   int
}

// PlaceInArray tells where a job is in its array.
func PlaceInArray(r format.JobRow) ArrayPlace {
	switch {
	case r.Array == nil:
		return ArrayPlace{}
	case r.Array.Shared():
		return ArrayPlace{ID: r.Array.ID, Waiting: r.ArrayIndexes(), Limit: r.Array.Limit}
	}
	return ArrayPlace{ID: r.Array.ID, Index: Set(r.Array.Index), Limit: r.Array.Limit}
}

func jobArray(r format.JobRow) Object {
	place := PlaceInArray(r)
	return Object{
		"array_job_id":      Set(place.ID),
		"array_task_id":     place.Index,
		"array_task_string": place.Waiting,
		"array_max_tasks":   Set(place.Limit),
	}
}

func jobTimes(r format.JobRow) Object {
	var beforeSuspension int64
	if !r.SuspendedAt.IsZero() {
		beforeSuspension = Seconds(r.RunTime())
	}
	return Object{
		"submit_time":           Time(r.Submitted),
		"eligible_time":         Time(r.EligibleTime()),
		"accrue_time":           Time(r.EligibleTime()),
		"last_sched_evaluation": Time(r.WaitedUntil()),
		"start_time":            Time(r.StartTime()),
		"end_time":              Time(r.EndTime()),
		"deadline":              Time(r.Request.Deadline),
		"suspend_time":          Time(r.SuspendedAt),
		"pre_sus_time":          Set(beforeSuspension),
		"time_limit":            SetOr(Minutes(r.TimeLimit), Infinite),
		"time_minimum":          Set(Minutes(r.Request.TimeMin)),
	}
}

// MinMemory is the MiB that a job asks for. Only one of the two is set.
func MinMemory(r format.JobRow) (perCPU, perNode Number[int64]) {
	size, isPerCPU := r.MinMemory()
	switch {
	case isPerCPU:
		return Set(size.MiB()), Unset
	case r.Request.Shape().MemPerGPU > 0:
		return Unset, Unset
	}
	return Unset, Set(size.MiB())
}

func jobSize(r format.JobRow) Object {
	shape := r.Request.Shape()
	amount := r.Amount()
	memoryPerCPU, memoryPerNode := MinMemory(r)
	allocated := ""
	billable := Unset
	maxNodes := shape.MaxNodes
	if r.HasAllocation() {
		allocated = r.FormatBilledTRES(r.Allocated())
		billable = Set(amount.CPUs)
		maxNodes = 0
	}
	return Object{
		"node_count":            Set(amount.Nodes),
		"max_nodes":             Set(maxNodes),
		"cpus":                  Set(amount.CPUs),
		"tasks":                 Set(amount.Tasks),
		"cpus_per_task":         Set(max(1, shape.CPUsPerTask)),
		"minimum_cpus_per_node": Set(r.MinCPUsPerNode()),
		"tasks_per_node":        Set(shape.TasksPerNode),
		"tasks_per_socket":      SetOr(shape.TasksPerSock, Infinite),
		"tasks_per_core":        SetOr(shape.TasksPerCore, Infinite),
		"tasks_per_tres":        Set(shape.TasksPerGPU),
		"threads_per_core":      SetOr(shape.ThreadsPerCore, Unset),
		"memory_per_cpu":        memoryPerCPU,
		"memory_per_node":       memoryPerNode,
		"cpus_per_tres":         format.PerGPU(int64(shape.CPUsPerGPU)),
		"memory_per_tres":       format.PerGPU(shape.MemPerGPU.MiB()),
		"tres_per_job":          r.FormatGPUs(shape.GPUs),
		"tres_per_node":         r.GresPerNode(),
		"tres_per_task":         tresPerTask(r, shape.CPUsPerTask, shape.GPUsPerTask),
		"tres_req_str":          r.FormatBilledTRES(r.Requested()),
		"tres_alloc_str":        allocated,
		"billable_tres":         billable,
		"licenses":              shape.Resources.Licenses(),
		"gres_detail":           gresDetail(r),
	}
}

func tresPerTask(r format.JobRow, cpus, gpus int) string {
	var parts []string
	if cpus > 0 {
		parts = append(parts, "cpu="+format.Int(cpus))
	}
	if gpus > 0 {
		parts = append(parts, r.FormatGPUs(gpus))
	}
	return strings.Join(parts, ",")
}

// gresDetail has the devices on each node, or nothing if the job has none.
func gresDetail(r format.JobRow) []string {
	byNode := NoFlags()
	if r.HasAllocation() && r.HeldGres() != "" {
		for i := range r.Allocation {
			byNode = append(byNode, r.HeldGresIn(&r.Allocation[i]))
		}
	}
	return byNode
}

func jobPlacement(r format.JobRow) Object {
	shape := r.Request.Shape()
	batchHost := ""
	if r.HasAllocation() {
		batchHost = r.BatchHost()
	}
	hasWholeNodes := shape.Exclusive == job.ExclusiveNode
	hasOwnersNodes := shape.Exclusive == job.ExclusiveUser
	return Object{
		"partition":                r.PartitionList(),
		"resv_name":                r.Request.Reservation,
		"allocating_node":          r.Request.SubmitHost,
		"nodes":                    r.NodeList(),
		"batch_host":               batchHost,
		"scheduled_nodes":          topology.Compress(r.Wait.Nodes),
		"required_nodes":           topology.Compress(shape.Nodes),
		"excluded_nodes":           topology.Compress(shape.Exclude),
		"features":                 shape.Constraint,
		"minimum_switches":         shape.Switches,
		"maximum_switch_wait_time": Seconds(shape.SwitchWait),
		"shared":                   trueFlags([]flag{{"none", hasWholeNodes}, {"user", hasOwnersNodes}}),
		"exclusive":                trueFlags([]flag{{"true", hasWholeNodes}, {"user", hasOwnersNodes}}),
		"oversubscribe":            !hasWholeNodes,
	}
}

// BatchFiles is the paths of a batch script's streams. Any other job has none.
func BatchFiles(r format.JobRow) (stdin, stdout, stderr string) {
	if !r.Request.Batch {
		return "", "", ""
	}
	stdout, stderr = r.OutputPaths()
	return r.StdinPath(), stdout, stderr
}

func jobFiles(r format.JobRow) Object {
	stdin, stdout, stderr := BatchFiles(r)
	return Object{
		"command":                   r.Request.Command,
		"current_working_directory": r.Request.WorkDir,
		"standard_input":            stdin,
		"standard_output":           stdout,
		"standard_error":            stderr,
	}
}

// absentFromJobs has the fields for what skerry does not have.
func absentFromJobs() Object {
	return Object{
		"admin_comment":              "",
		"association_id":             0,
		"batch_features":             "",
		"burst_buffer":               "",
		"burst_buffer_state":         "",
		"cluster_features":           "",
		"container":                  "",
		"container_id":               "",
		"contiguous":                 false,
		"core_spec":                  0,
		"cores_per_socket":           Unset,
		"cpu_frequency_governor":     Unset,
		"cpu_frequency_maximum":      Unset,
		"cpu_frequency_minimum":      Unset,
		"cron":                       "",
		"delay_boot":                 Set(0),
		"extra":                      "",
		"federation_origin":          "",
		"federation_siblings_active": "",
		"federation_siblings_viable": "",
		"het_job_id":                 Set(0),
		"het_job_id_set":             "",
		"het_job_offset":             Set(0),
		"job_size_str":               NoFlags(),
		"max_cpus":                   Set(0),
		"mcs_label":                  "",
		"minimum_tmp_disk_per_node":  Set(0),
		"network":                    "",
		"power":                      Object{"flags": NoFlags()},
		"preempt_time":               Set(0),
		"preemptable_time":           Set(0),
		"prefer":                     "",
		"profile":                    List("NOT_SET"),
		"reboot":                     false,
		"resize_time":                Set(0),
		"selinux_context":            "",
		"show_flags":                 NoFlags(),
		"sockets_per_board":          0,
		"sockets_per_node":           Unset,
		"system_comment":             "",
		"tasks_per_board":            Set(0),
		"thread_spec":                noThreadSpec,
		"tres_bind":                  "",
		"tres_freq":                  "",
		"tres_per_socket":            "",
	}
}
