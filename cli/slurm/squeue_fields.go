package slurm

import (
	"cmp"
	"math"
	"slices"
	"time"

	"skerry/cli/slurm/column"
	"skerry/job"
	"skerry/topology"
)

// commonFields are those of both jobs and steps.
func commonFields() column.Fields[jobRow] {
	return column.Fields[jobRow]{
		textField('j', "Name", "NAME", jobRow.name),
		textField('u', "UserName", "USER", jobRow.userName),
		numberField('U', "UserID", "UID", func(r jobRow) uint32 { return r.User.UID }),
		textField('P', "Partition", "PARTITION", jobRow.partitions),
		hostsField('N', "NodeList", "NODELIST", jobRow.nodeList),
		durationField('M', "TimeUsed", "TIME", jobRow.elapsed),
		momentField('S', "StartTime", "START_TIME", jobRow.start),
		numberField('F', "ArrayJobID", "ARRAY_JOB_ID", jobRow.arrayID),
		textField('K', "ArrayTaskID", "ARRAY_TASK_ID", jobRow.arrayIndexes),
		numberField('C', "NumCPUs", "CPUS", func(r jobRow) int { return r.amount().CPUs }),
		numberField('D', "NumNodes", "NODES", func(r jobRow) int { return r.amount().Nodes }),
		textField(0, "Cluster", "CLUSTER", func(r jobRow) string { return r.cluster }),
		fixedField[jobRow](0, "Network", "NETWORK", "(null)"),
		fixedField[jobRow](0, "Container", "CONTAINER", "(null)"),
	}
}

func stepFields() column.Fields[jobRow] {
	return append(commonFields(),
		ranked(textField('i', "StepID", "STEPID", jobRow.label), jobRow.rank),
		numberField(0, "JobID", "JOB_ID", func(r jobRow) job.ID { return r.ID }),
		textField(0, "StepName", "NAME", jobRow.name),
		textField(0, "StepState", "STATE", func(r jobRow) string { return string(r.step.State) }),
		textField(0, "Nodes", "NODELIST", jobRow.nodeList),
		numberField('A', "NumTasks", "TASKS", func(r jobRow) int { return r.amount().Tasks }),
		durationField('l', "TimeLimit", "TIME_LIMIT", func(r jobRow) time.Duration { return cmp.Or(r.step.Options.TimeLimit, job.Unlimited) }),
		textField('b', "tres-per-step", "TRES_PER_STEP", func(r jobRow) string { return orNull(r.gpus(r.amount().GPUs)) }),
	)
}

func queueFields() column.Fields[jobRow] {
	return slices.Concat(commonFields(), queueStateFields(), queueShapeFields(), queueDetailFields(), queueFixedFields())
}

func queueStateFields() column.Fields[jobRow] {
	return column.Fields[jobRow]{
		ranked(textField('i', "JobArrayID", "JOBID", jobRow.label), jobRow.rank),
		numberField('A', "JobID", "JOBID", func(r jobRow) job.ID { return r.ID }),
		textField('t', "StateCompact", "ST", func(r jobRow) string { return stateCode(r.State) }),
		textField('T', "State", "STATE", func(r jobRow) string { return string(r.State) }),
		textField('r', "Reason", "REASON", jobRow.reason),
		hostsField('R', "ReasonList", "NODELIST(REASON)", func(r jobRow) string {
			if reason := r.reason(); r.State == job.Pending || reason != "None" {
				return "(" + reason + ")"
			}
			return r.nodeList()
		}),
		textField('B', "BatchHost", "EXEC_HOST", jobRow.batchHost),
		textField('Y', "SchedNodes", "SCHEDNODES", func(r jobRow) string { return orNull(topology.Compress(r.Wait.Nodes)) }),
		numberField('Q', "PriorityLong", "PRIORITY", jobRow.priority),
		ranked(textField('p', "Priority", "PRIORITY", func(r jobRow) string { return fraction(float64(r.priority())/math.MaxUint32, 14) }), jobRow.priority),
		numberField('y', "Nice", "NICE", func(r jobRow) int { return r.Request.Nice }),
		textField('a', "Account", "ACCOUNT", func(r jobRow) string { return orNull(r.Request.Account) }),
		textField('q', "QOS", "QOS", jobRow.qos),
		textField('v', "Reservation", "RESERVATION", func(r jobRow) string { return orNull(r.Request.Reservation) }),
		momentField('V', "SubmitTime", "SUBMIT_TIME", func(r jobRow) time.Time { return r.Submitted }),
		momentField('e', "EndTime", "END_TIME", jobRow.end),
		durationField('l', "TimeLimit", "TIME_LIMIT", func(r jobRow) time.Duration { return cmp.Or(r.TimeLimit, job.Unlimited) }),
		durationField('L', "TimeLeft", "TIME_LEFT", func(r jobRow) time.Duration {
			if r.TimeLimit == 0 {
				return job.Unlimited
			}
			return max(0, r.TimeLimit-r.elapsed().Truncate(time.Second))
		}),
		numberField(0, "PendingTime", "PENDING_TIME", func(r jobRow) time.Duration {
			return firstTime(r.Started, r.Ended, r.now).Sub(r.Submitted) / time.Second
		}),
		numberField(0, "exit_code", "EXIT_CODE", func(r jobRow) int { return r.Exit.Code<<8 | r.Exit.Signal }),
	}
}

func queueShapeFields() column.Fields[jobRow] {
	shape := func(letter byte, name, header string, text func(*job.Shape) string) jobField {
		return textField(letter, name, header, func(r jobRow) string { return text(&r.Request.Shape) })
	}
	gpus := func(letter byte, name, header string, count func(*job.Shape) int) jobField {
		return textField(letter, name, header, func(r jobRow) string { return cmp.Or(r.gpus(count(&r.Request.Shape)), "N/A") })
	}
	memory := func(r jobRow) job.Bytes {
		size, _ := r.minMemory()
		return size
	}
	return column.Fields[jobRow]{
		numberField(0, "NumTasks", "TASKS", func(r jobRow) int { return r.amount().Tasks }),
		numberField(0, "cpus-per-task", "CPUS_PER_TASK", func(r jobRow) int { return max(1, r.Request.Shape.CPUsPerTask) }),
		numberField('c', "MinCpus", "MIN_CPUS", jobRow.minCPUs),
		numberField(0, "MaxCPUs", "MAX_CPUS", func(r jobRow) int { return r.amount().CPUs }),
		numberField(0, "MaxNodes", "MAX_NODES", func(r jobRow) int { return max(r.Request.Shape.MaxNodes, r.amount().Nodes) }),
		ranked(textField('m', "MinMemory", "MIN_MEMORY", func(r jobRow) string { return r.memory(memory(r)) }), func(r jobRow) int64 { return int64(memory(r)) }),
		textField(0, "tres-alloc", "TRES_ALLOC", func(r jobRow) string { return r.resources(r.holding(), true) }),
		textField('h', "OverSubscribe", "OVER_SUBSCRIBE", jobRow.oversubscribe),
		gpus('b', "tres-per-node", "TRES_PER_NODE", func(s *job.Shape) int { return s.GPUsPerNode }),
		gpus(0, "Gres", "TRES_PER_NODE", func(s *job.Shape) int { return s.GPUsPerNode }),
		gpus(0, "tres-per-job", "TRES_PER_JOB", func(s *job.Shape) int { return s.GPUs }),
		gpus(0, "tres-per-task", "TRES_PER_TASK", func(s *job.Shape) int { return s.GPUsPerTask }),
		shape(0, "cpus-per-tres", "CPUS_PER_TRES", func(s *job.Shape) string { return cmp.Or(perGPU(int64(s.CPUsPerGPU)), "N/A") }),
		shape(0, "mem-per-tres", "MEM_PER_TRES", func(s *job.Shape) string { return cmp.Or(perGPU(s.MemPerGPU.MiB()), "N/A") }),
		shape('f', "Feature", "FEATURES", func(s *job.Shape) string { return orNull(s.Constraint) }),
		shape('n', "ReqNodes", "REQ_NODES", func(s *job.Shape) string { return topology.Compress(s.Nodes) }),
		shape('x', "ExcNodes", "EXC_NODES", func(s *job.Shape) string { return topology.Compress(s.Exclude) }),
		shape('J', "Threads", "THREADS_PER_CORE", func(s *job.Shape) string { return countOr(s.ThreadsPerCore, "*") }),
		shape('z', "SCT", "S:C:T", func(s *job.Shape) string { return "*:*:" + countOr(s.ThreadsPerCore, "*") }),
		shape(0, "NTPerNode", "NTASKS_PER_NODE", func(s *job.Shape) string { return itoa(s.TasksPerNode) }),
		shape(0, "NTPerCore", "NTASKS_PER_CORE", func(s *job.Shape) string { return countOr(s.TasksPerCore, "N/A") }),
		shape(0, "NTPerSocket", "NTASKS_PER_SOCKET", func(s *job.Shape) string { return countOr(s.TasksPerSock, "N/A") }),
		shape(0, "ReqSwitch", "REQ_SWITCH", func(s *job.Shape) string { return itoa(s.Switches) }),
		shape(0, "Wait4Switch", "WAIT4SWITCH", func(s *job.Shape) string { return job.FormatDuration(s.SwitchWait) }),
	}
}

func perGPU(amount int64) string {
	if amount == 0 {
		return ""
	}
	return "gres/gpu:" + itoa(amount)
}

func queueDetailFields() column.Fields[jobRow] {
	nullable := func(letter byte, name, header string, text func(jobRow) string) jobField {
		return textField(letter, name, header, func(r jobRow) string { return orNull(text(r)) })
	}
	return detailed(
		textField('g', "GroupName", "GROUP", jobRow.groupName),
		numberField('G', "GroupID", "GROUP", func(r jobRow) uint32 { return r.User.GID }),
		nullable('k', "Comment", "COMMENT", func(r jobRow) string { return r.Request.Comment }),
		nullable('w', "WCKey", "WCKEY", func(r jobRow) string { return r.Request.WCKey }),
		nullable('o', "Command", "COMMAND", func(r jobRow) string { return r.Request.Command }),
		nullable('E', "Dependency", "DEPENDENCY", func(r jobRow) string { return r.Request.Dependency.String() }),
		nullable('Z', "WorkDir", "WORK_DIR", func(r jobRow) string { return r.Request.WorkDir }),
		nullable(0, "StdIn", "STDIN", jobRow.stdin),
		nullable(0, "StdOut", "STDOUT", jobRow.stdout),
		nullable(0, "StdErr", "STDERR", jobRow.stderr),
		nullable(0, "AllocNodes", "ALLOC_NODES", func(r jobRow) string { return r.Request.SubmitHost }),
		textField(0, "BatchFlag", "BATCH_FLAG", func(r jobRow) string { return bit(r.Request.Batch) }),
		textField(0, "Requeue", "REQUEUE", func(r jobRow) string { return bit(r.Request.Requeue != job.RequeueNever) }),
		numberField(0, "RestartCnt", "RESTART_COUNT", func(r jobRow) int { return r.Attempt }),
		momentField(0, "EligibleTime", "ELIGIBLE_TIME", jobRow.eligible),
		momentField(0, "AccrueTime", "ACCRUE_TIME", jobRow.eligible),
		momentField(0, "Deadline", "DEADLINE", func(r jobRow) time.Time { return r.Request.Deadline }),
		momentField(0, "LastSchedEval", "LAST_SCHED_EVAL", func(r jobRow) time.Time { return firstTime(r.Started, r.Ended, r.now) }),
		durationField(0, "MinTime", "TIME_MIN", func(r jobRow) time.Duration { return r.Request.TimeMin }),
	)
}

func queueFixedFields() column.Fields[jobRow] {
	fixed := fixedField[jobRow]
	return column.Fields[jobRow]{
		fixed('d', "MinTmpDisk", "MIN_TMP_DISK", "0"), fixed('H', "Sockets", "SOCKETS_PER_NODE", "*"),
		fixed('I', "Cores", "CORES_PER_SOCKET", "*"), fixed('O', "Contiguous", "CONTIGUOUS", "0"),
		fixed('s', "SelectJobInfo", " ", ""), // Blank in Slurm too, but it has its place in %all.
		fixed('W', "Licenses", "LICENSES", "(null)"), fixed('X', "CoreSpec", "CORE_SPEC", "N/A"),
		fixed(0, "admin_comment", "ADMIN_COMMENT", "(null)"), fixed(0, "system_comment", "SYSTEM_COMMENT", "(null)"),
		fixed(0, "AllocSID", "ALLOC_SID", "0"), fixed(0, "AssocID", "ASSOC_ID", "0"), fixed(0, "DerivedEC", "DERIVED_EC", "0"),
		fixed(0, "BoardsPerNode", "BOARDS_PER_NODE", "0"), fixed(0, "SPerBoard", "SOCKETS_PER_BOARD", "0"), fixed(0, "NTPerBoard", "NTASKS_PER_BOARD", "0"),
		fixed(0, "BurstBuffer", "BURST_BUFFER", "(null)"), fixed(0, "BurstBufferState", "BURST_BUFFER_STATE", "(null)"),
		fixed(0, "ClusterFeature", "CLUSTER_FEATURES", "(null)"), fixed(0, "MCSLabel", "MCSLABEL", "(null)"), fixed(0, "Prefer", "PREFER", "(null)"),
		fixed(0, "HetJobID", "HET_JOB_ID", "N/A"), fixed(0, "HetJobIDSet", "HET_JOB_ID_SET", "N/A"), fixed(0, "HetJobOffset", "HET_JOB_OFFSET", "N/A"),
		fixed(0, "Origin", "ORIGIN", "NA"), fixed(0, "OriginRaw", "ORIGIN_RAW", "NA"),
		fixed(0, "SiblingsActive", "ACTIVE_SIBLINGS", "NA"), fixed(0, "SiblingsActiveRaw", "ACTIVE_SIBLINGS_RAW", "NA"),
		fixed(0, "SiblingsViable", "VIABLE_SIBLINGS", "NA"), fixed(0, "SiblingsViableRaw", "VIABLE_SIBLINGS_RAW", "NA"),
		fixed(0, "DelayBoot", "DELAY_BOOT", "0:00"), fixed(0, "Reboot", "REBOOT", "0"), fixed(0, "Profile", "PROFILE", "NotSet"),
		fixed(0, "PreemptTime", "PREEMPT_TIME", "N/A"), fixed(0, "ResizeTime", "RESIZE_TIME", "N/A"),
		fixed(0, "tres-bind", "TRES_BIND", "N/A"), fixed(0, "tres-freq", "TRES_FREQ", "N/A"), fixed(0, "tres-per-socket", "TRES_PER_SOCKET", "N/A"),
	}
}
