package queue

import (
	"cmp"
	"slices"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
	"skerry/topology"
)

// Each line of these tables gives a field's letter for --format, or 0, then its name for --Format, its header, and its
// value. The order of the lines is that of --help.

// jobFields is all that squeue can print of a job.
func jobFields() column.Fields[jobRow] {
	return slices.Concat(commonFields(), stateFields(), sizeFields(), shapeFields(), detailFields(), fixedJobFields())
}

// stepFields is all that squeue --steps can print of a step.
func stepFields() column.Fields[jobRow] {
	return append(commonFields(),
		idField("StepID", "STEPID"),
		column.Number(0, "JobID", "JOB_ID", func(r jobRow) job.ID { return r.ID }),
		column.Text(0, "StepName", "NAME", jobRow.Name),
		column.Text(0, "StepState", "STATE", func(r jobRow) string { return string(r.Step.State) }),
		column.Text(0, "Nodes", "NODELIST", jobRow.NodeList),
		column.Number('A', "NumTasks", "TASKS", func(r jobRow) int { return r.Amount().Tasks }),
		durationField('l', "TimeLimit", "TIME_LIMIT",
			func(r jobRow) time.Duration { return cmp.Or(r.Step.Options.TimeLimit, job.Unlimited) }),
		nullableField('b', "tres-per-step", "TRES_PER_STEP",
			func(r jobRow) string { return r.FormatGPUs(r.Amount().GPUs) }),
	)
}

// commonFields are those of both jobs and steps.
func commonFields() column.Fields[jobRow] {
	return column.Fields[jobRow]{
		column.Text('j', "Name", "NAME", jobRow.Name),
		column.Text('u', "UserName", "USER", jobRow.UserName),
		column.Number('U', "UserID", "UID", func(r jobRow) uint32 { return r.User.UID }),
		column.Text('P', "Partition", "PARTITION", jobRow.PartitionList),
		nodeListField('N', "NodeList", "NODELIST", jobRow.NodeList),
		durationField('M', "TimeUsed", "TIME", jobRow.RunTime),
		timeField('S', "StartTime", "START_TIME", jobRow.StartTime),
		column.Number('F', "ArrayJobID", "ARRAY_JOB_ID", jobRow.ArrayID),
		column.Text('K', "ArrayTaskID", "ARRAY_TASK_ID", jobRow.ArrayIndexes),
		column.Number('C', "NumCPUs", "CPUS", func(r jobRow) int { return r.Amount().CPUs }),
		column.Number('D', "NumNodes", "NODES", jobRow.NodeCount),
		column.Text(0, "Cluster", "CLUSTER", func(r jobRow) string { return r.Cluster }),
		column.Fixed[jobRow](0, "Network", "NETWORK", "(null)"),
		column.Fixed[jobRow](0, "Container", "CONTAINER", "(null)"),
	}
}

// stateFields say how far a job has come, and where it stands in the queue.
func stateFields() column.Fields[jobRow] {
	return column.Fields[jobRow]{
		idField("JobArrayID", "JOBID"),
		column.Number('A', "JobID", "JOBID", func(r jobRow) job.ID { return r.ID }),
		column.Text('t', "StateCompact", "ST", func(r jobRow) string { return format.StateCode(r.State) }),
		column.Text('T', "State", "STATE", func(r jobRow) string { return string(r.State) }),
		column.Text('r', "Reason", "REASON", jobRow.Reason),
		nodeListField('R', "ReasonList", "NODELIST(REASON)", nodeListOrReason),
		column.Text('B', "BatchHost", "EXEC_HOST", jobRow.BatchHost),
		nullableField('Y', "SchedNodes", "SCHEDNODES",
			func(r jobRow) string { return topology.Compress(r.Wait.Nodes) }),
		column.Number('Q', "PriorityLong", "PRIORITY", jobRow.EffectivePriority),
		normalizedPriorityField('p', "Priority", 14),
		column.Number('y', "Nice", "NICE", func(r jobRow) int { return r.Request.Nice }),
		nullableField('a', "Account", "ACCOUNT", func(r jobRow) string { return r.Request.Account }),
		column.Text('q', "QOS", "QOS", jobRow.QOS),
		nullableField('v', "Reservation", "RESERVATION", func(r jobRow) string { return r.Request.Reservation }),
		timeField('V', "SubmitTime", "SUBMIT_TIME", func(r jobRow) time.Time { return r.Submitted }),
		timeField('e', "EndTime", "END_TIME", jobRow.EndTime),
		durationField('l', "TimeLimit", "TIME_LIMIT",
			func(r jobRow) time.Duration { return cmp.Or(r.TimeLimit, job.Unlimited) }),
		durationField('L', "TimeLeft", "TIME_LEFT", timeLeft),
		column.Number(0, "PendingTime", "PENDING_TIME", secondsPending),
		column.Number(0, "exit_code", "EXIT_CODE", waitStatus),
	}
}

func nodeListOrReason(r jobRow) string {
	if reason := r.Reason(); r.State == job.Pending || reason != "None" {
		return "(" + reason + ")"
	}
	return r.NodeList()
}

func timeLeft(r jobRow) time.Duration {
	if r.TimeLimit == 0 {
		return job.Unlimited
	}
	return max(0, r.TimeLimit-r.RunTime().Truncate(time.Second))
}

func secondsPending(r jobRow) int64 { return int64(r.WaitedUntil().Sub(r.Submitted) / time.Second) }

// waitStatus packs the job's exit as wait(2) does.
func waitStatus(r jobRow) int { return r.ShownExit().Code<<8 | r.ShownExit().Signal }

// sizeFields count a job's tasks and resources.
func sizeFields() column.Fields[jobRow] {
	gpus := func(letter byte, name, header string, count func(*job.Shape) int) jobField {
		text := func(r jobRow) string { return cmp.Or(r.FormatGPUs(count(r.Request.Shape())), "N/A") }
		return column.Text(letter, name, header, text)
	}
	perNode := func(r jobRow) string { return cmp.Or(r.GresPerNode(), "N/A") }
	minMemory := func(r jobRow) job.Bytes {
		size, _ := r.MinMemory()
		return size
	}
	return column.Fields[jobRow]{
		column.Number(0, "NumTasks", "TASKS", func(r jobRow) int { return r.Amount().Tasks }),
		column.Number(0, "cpus-per-task", "CPUS_PER_TASK",
			func(r jobRow) int { return max(1, r.Request.Shape().CPUsPerTask) }),
		column.Number('c', "MinCpus", "MIN_CPUS", jobRow.MinCPUsPerNode),
		column.Number(0, "MaxCPUs", "MAX_CPUS", func(r jobRow) int { return r.Amount().CPUs }),
		column.Number(0, "MaxNodes", "MAX_NODES",
			func(r jobRow) int { return max(r.Request.Shape().MaxNodes, r.NodeCount()) }),
		column.Text('m', "MinMemory", "MIN_MEMORY", func(r jobRow) string { return r.FormatMemory(minMemory(r)) }).
			SortedBy(func(r jobRow) int64 { return int64(minMemory(r)) }),
		column.Text(0, "tres-alloc", "TRES_ALLOC",
			func(r jobRow) string { return r.FormatBilledTRES(r.AllocatedOrRequested()) }),
		column.Text('h', "OverSubscribe", "OVER_SUBSCRIBE", jobRow.OverSubscribe),
		column.Text('b', "tres-per-node", "TRES_PER_NODE", perNode),
		column.Text(0, "Gres", "TRES_PER_NODE", perNode),
		nullableField('W', "Licenses", "LICENSES",
			func(r jobRow) string { return r.Request.Shape().Resources.Licenses() }),
		gpus(0, "tres-per-job", "TRES_PER_JOB", func(s *job.Shape) int { return s.GPUs }),
		gpus(0, "tres-per-task", "TRES_PER_TASK", func(s *job.Shape) int { return s.GPUsPerTask }),
	}
}

// shapeFields repeat options that the job was submitted with.
func shapeFields() column.Fields[jobRow] {
	threads := func(s *job.Shape) string { return format.CountOr(s.ThreadsPerCore, "*") }
	return column.Fields[jobRow]{
		shapeField(0, "cpus-per-tres", "CPUS_PER_TRES",
			func(s *job.Shape) string { return cmp.Or(format.PerGPU(int64(s.CPUsPerGPU)), "N/A") }),
		shapeField(0, "mem-per-tres", "MEM_PER_TRES",
			func(s *job.Shape) string { return cmp.Or(format.PerGPU(s.MemPerGPU.MiB()), "N/A") }),
		shapeField('f', "Feature", "FEATURES", func(s *job.Shape) string { return format.OrNull(s.Constraint) }),
		shapeField('n', "ReqNodes", "REQ_NODES", func(s *job.Shape) string { return topology.Compress(s.Nodes) }),
		shapeField('x', "ExcNodes", "EXC_NODES", func(s *job.Shape) string { return topology.Compress(s.Exclude) }),
		shapeField('J', "Threads", "THREADS_PER_CORE", threads),
		shapeField('z', "SCT", "S:C:T", func(s *job.Shape) string { return "*:*:" + threads(s) }),
		shapeField(0, "NTPerNode", "NTASKS_PER_NODE", func(s *job.Shape) string { return format.Int(s.TasksPerNode) }),
		shapeField(0, "NTPerCore", "NTASKS_PER_CORE",
			func(s *job.Shape) string { return format.CountOr(s.TasksPerCore, "N/A") }),
		shapeField(0, "NTPerSocket", "NTASKS_PER_SOCKET",
			func(s *job.Shape) string { return format.CountOr(s.TasksPerSock, "N/A") }),
		shapeField(0, "ReqSwitch", "REQ_SWITCH", func(s *job.Shape) string { return format.Int(s.Switches) }),
		shapeField(0, "Wait4Switch", "WAIT4SWITCH",
			func(s *job.Shape) string { return job.FormatDuration(s.SwitchWait) }),
	}
}

// detailFields need parts of a job that the cluster leaves out when a filter is Brief.
func detailFields() column.Fields[jobRow] {
	return column.NeedingDetail(
		column.Text('g', "GroupName", "GROUP", jobRow.GroupName),
		column.Number('G', "GroupID", "GROUP", func(r jobRow) uint32 { return r.User.GID }),
		nullableField('k', "Comment", "COMMENT", func(r jobRow) string { return r.Request.Comment }),
		nullableField('w', "WCKey", "WCKEY", func(r jobRow) string { return r.Request.WCKey }),
		nullableField('o', "Command", "COMMAND", func(r jobRow) string { return r.Request.Command }),
		nullableField('E', "Dependency", "DEPENDENCY", func(r jobRow) string { return r.Request.Dependency.String() }),
		nullableField('Z', "WorkDir", "WORK_DIR", func(r jobRow) string { return r.Request.WorkDir }),
		nullableField(0, "StdIn", "STDIN", jobRow.StdinPath),
		nullableField(0, "StdOut", "STDOUT", jobRow.StdoutPath),
		nullableField(0, "StdErr", "STDERR", jobRow.StderrPath),
		nullableField(0, "AllocNodes", "ALLOC_NODES", func(r jobRow) string { return r.Request.SubmitHost }),
		column.Text(0, "BatchFlag", "BATCH_FLAG", func(r jobRow) string { return format.Bit(r.Request.Batch) }),
		column.Text(0, "Requeue", "REQUEUE",
			func(r jobRow) string { return format.Bit(r.Request.Requeue != job.RequeueNever) }),
		column.Number(0, "RestartCnt", "RESTART_COUNT", func(r jobRow) int { return r.Attempt }),
		timeField(0, "EligibleTime", "ELIGIBLE_TIME", jobRow.EligibleTime),
		timeField(0, "AccrueTime", "ACCRUE_TIME", jobRow.EligibleTime),
		timeField(0, "Deadline", "DEADLINE", func(r jobRow) time.Time { return r.Request.Deadline }),
		timeField(0, "LastSchedEval", "LAST_SCHED_EVAL", jobRow.WaitedUntil),
		durationField(0, "MinTime", "TIME_MIN", func(r jobRow) time.Duration { return r.Request.TimeMin }),
	)
}

// fixedJobFields are for things that skerry does not have. They print what Slurm does for a job without them.
func fixedJobFields() column.Fields[jobRow] {
	fixed := column.Fixed[jobRow]
	return column.Fields[jobRow]{
		fixed('d', "MinTmpDisk", "MIN_TMP_DISK", "0"),
		fixed('H', "Sockets", "SOCKETS_PER_NODE", "*"),
		fixed('I', "Cores", "CORES_PER_SOCKET", "*"),
		fixed('O', "Contiguous", "CONTIGUOUS", "0"),
		fixed('s', "SelectJobInfo", " ", ""), // It is blank in Slurm too, but has its place in %all.
		fixed('X', "CoreSpec", "CORE_SPEC", "N/A"),
		fixed(0, "admin_comment", "ADMIN_COMMENT", "(null)"),
		fixed(0, "system_comment", "SYSTEM_COMMENT", "(null)"),
		fixed(0, "AllocSID", "ALLOC_SID", "0"),
		fixed(0, "AssocID", "ASSOC_ID", "0"),
		fixed(0, "DerivedEC", "DERIVED_EC", "0"),
		fixed(0, "BoardsPerNode", "BOARDS_PER_NODE", "0"),
		fixed(0, "SPerBoard", "SOCKETS_PER_BOARD", "0"),
		fixed(0, "NTPerBoard", "NTASKS_PER_BOARD", "0"),
		fixed(0, "BurstBuffer", "BURST_BUFFER", "(null)"),
		fixed(0, "BurstBufferState", "BURST_BUFFER_STATE", "(null)"),
		fixed(0, "ClusterFeature", "CLUSTER_FEATURES", "(null)"),
		fixed(0, "MCSLabel", "MCSLABEL", "(null)"),
		fixed(0, "Prefer", "PREFER", "(null)"),
		fixed(0, "HetJobID", "HET_JOB_ID", "N/A"),
		fixed(0, "HetJobIDSet", "HET_JOB_ID_SET", "N/A"),
		fixed(0, "HetJobOffset", "HET_JOB_OFFSET", "N/A"),
		fixed(0, "Origin", "ORIGIN", "NA"),
		fixed(0, "OriginRaw", "ORIGIN_RAW", "NA"),
		fixed(0, "SiblingsActive", "ACTIVE_SIBLINGS", "NA"),
		fixed(0, "SiblingsActiveRaw", "ACTIVE_SIBLINGS_RAW", "NA"),
		fixed(0, "SiblingsViable", "VIABLE_SIBLINGS", "NA"),
		fixed(0, "SiblingsViableRaw", "VIABLE_SIBLINGS_RAW", "NA"),
		fixed(0, "DelayBoot", "DELAY_BOOT", "0:00"),
		fixed(0, "Reboot", "REBOOT", "0"),
		fixed(0, "Profile", "PROFILE", "NotSet"),
		fixed(0, "PreemptTime", "PREEMPT_TIME", "N/A"),
		fixed(0, "ResizeTime", "RESIZE_TIME", "N/A"),
		fixed(0, "tres-bind", "TRES_BIND", "N/A"),
		fixed(0, "tres-freq", "TRES_FREQ", "N/A"),
		fixed(0, "tres-per-socket", "TRES_PER_SOCKET", "N/A"),
	}
}
