package accounting

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
	"skerry/node/usage"
	"skerry/sched"
)

// Each line of these tables gives a field's name, its default width, and its value. A negative width aligns left.

// These names keep the lines of the tables short.
type (
	jobRow   = format.JobRow
	jobField = column.Field[jobRow]
)

// sacctFields is all that sacct can print. NeedsDetail marks the fields of a job that are made from its steps.
func sacctFields() column.Fields[jobRow] {
	return sortByName(slices.Concat(
		identityFields(),
		jobOnlyFields(),
		timeFields(),
		durationFields(),
		sizeFields(),
		usageFields(),
		fixedJobFields(),
	))
}

// jobOnlyField makes a field that is empty on the rows of steps.
func jobOnlyField(name string, width int, text func(jobRow) string) jobField {
	return field(name, width, func(r jobRow) string {
		if r.Step != nil {
			return ""
		}
		return text(r)
	})
}

// stepOnlyField makes a field that is empty on the rows of jobs.
func stepOnlyField(name string, width int, text func(jobRow) string) jobField {
	return field(name, width, func(r jobRow) string {
		if r.Step == nil {
			return ""
		}
		return text(r)
	})
}

// uncutField makes a field whose values run over their column, since a number that is cut would be a wrong one.
func uncutField(name string, width int, text func(jobRow) string) jobField {
	isValue := func(text string) bool { return text != name }
	return field(name, width, text).OverflowingIf(isValue)
}

// identityFields say which job or step a row is about, and how that ended.
func identityFields() column.Fields[jobRow] {
	return column.Fields[jobRow]{
		field("JobID", -12, jobRow.DisplayID),
		field("JobIDRaw", -12, jobRow.RawID),
		field("JobName", 10, jobRow.Name),
		field("State", 10, stateText),
		field("ExitCode", 8, func(r jobRow) string { return format.ExitCode(r.ShownExit()) }),
		field("Account", 10, func(r jobRow) string { return r.Request.Account }),
		field("Cluster", 10, func(r jobRow) string { return r.Cluster }),
		field("NodeList", 15, func(r jobRow) string { return cmp.Or(r.NodeList(), "None assigned") }),
		field("SubmitLine", 20, jobRow.SubmitLine),
		stepOnlyField("Layout", 9, func(r jobRow) string { return format.Distribution(r.Step) }),
	}
}

func jobOnlyFields() column.Fields[jobRow] {
	derivedExit := jobOnlyField("DerivedExitCode", 15,
		func(r jobRow) string { return format.ExitCode(r.DerivedExit()) })
	derivedExit.NeedsDetail = true
	return column.Fields[jobRow]{
		jobOnlyField("Partition", 10, jobRow.PartitionList),
		jobOnlyField("User", 9, jobRow.UserName),
		jobOnlyField("UID", 6, func(r jobRow) string { return format.Int(r.User.UID) }),
		jobOnlyField("Group", 9, jobRow.GroupName),
		jobOnlyField("GID", 6, func(r jobRow) string { return format.Int(r.User.GID) }),
		jobOnlyField("QOS", 10, jobRow.QOS),
		jobOnlyField("WCKey", 10, func(r jobRow) string { return r.Request.WCKey }),
		jobOnlyField("Comment", 14, func(r jobRow) string { return r.Request.Comment }),
		jobOnlyField("Constraints", 19, func(r jobRow) string { return r.Request.Shape().Constraint }),
		jobOnlyField("Reservation", 20, func(r jobRow) string { return r.Request.Reservation }),
		jobOnlyField("Priority", 10, func(r jobRow) string { return format.Int(r.EffectivePriority()) }),
		jobOnlyField("Reason", 22, waitReason),
		jobOnlyField("Restarts", 8, func(r jobRow) string { return format.Int(r.Attempt) }),
		jobOnlyField("WorkDir", 20, func(r jobRow) string { return r.Request.WorkDir }),
		jobOnlyField("StdIn", 20, jobRow.StdinPath),
		jobOnlyField("StdOut", 20, jobRow.StdoutPath),
		jobOnlyField("StdErr", 20, jobRow.StderrPath),
		jobOnlyField("FailedNode", 10, jobRow.FailedNode),
		derivedExit,
	}
}

func timeFields() column.Fields[jobRow] {
	timeField := func(name string, text func(jobRow) string) jobField {
		f := field(name, 19, text)
		// A time is cut with no "+", because people write Start%16 to drop the seconds.
		f.Shorten = func(text string, width int, _ bool) string { return column.FirstRunes(text, width) }
		return f
	}
	return column.Fields[jobRow]{
		timeField("Submit", func(r jobRow) string { return jobTimeOrStepStart(r, r.Submitted) }),
		timeField("Eligible", func(r jobRow) string { return jobTimeOrStepStart(r, r.EligibleTime()) }),
		timeField("Start", startTime),
		timeField("End", endTime),
	}
}

// jobTimeOrStepStart writes one of a job's times up to its start. For a step, all of those are its start.
func jobTimeOrStepStart(r jobRow, jobTime time.Time) string {
	if r.Step != nil {
		return r.FormatTime(r.Step.Started, "Unknown")
	}
	return r.FormatTime(jobTime, "Unknown")
}

func startTime(r jobRow) string {
	neverStarted := r.Started.IsZero() && r.State.Ended()
	if neverStarted {
		return "None"
	}
	return jobTimeOrStepStart(r, r.Started)
}

func endTime(r jobRow) string {
	if r.Step != nil {
		return r.FormatTime(r.Step.Ended, "Unknown")
	}
	return r.FormatTime(r.Ended, "Unknown")
}

// durationFields say how long a job waited and ran. Their CPU times are allocated, and not necessarily used.
func durationFields() column.Fields[jobRow] {
	runCPU := func(r jobRow) usage.CPUTime { return usage.Times(r.Amount().CPUs, r.RunTime().Truncate(time.Second)) }
	waitCPU := func(r jobRow) usage.CPUTime { return usage.Times(r.Amount().CPUs, waitTime(r)) }
	planned := func(r jobRow) string { return format.Clock(waitTime(r)) }
	plannedCPU := func(r jobRow) string { return format.CPUClock(waitCPU(r)) }
	plannedCPURaw := func(r jobRow) string { return format.Int(waitCPU(r) / usage.Second) }
	return column.Fields[jobRow]{
		uncutField("Elapsed", 10, func(r jobRow) string { return format.Clock(r.RunTime()) }),
		field("ElapsedRaw", 10, func(r jobRow) string { return format.Seconds(r.RunTime()) }),
		uncutField("CPUTime", 10, func(r jobRow) string { return format.CPUClock(runCPU(r)) }),
		field("CPUTimeRAW", 10, func(r jobRow) string { return format.Int(runCPU(r) / usage.Second) }),
		uncutField("Suspended", 10, func(r jobRow) string { return format.Clock(r.SuspendedFor) }),
		jobOnlyField("Timelimit", 10, func(r jobRow) string { return format.ClockOr(r.TimeLimit, "UNLIMITED") }),
		jobOnlyField("TimelimitRaw", 10,
			func(r jobRow) string { return format.CountOr(int(r.TimeLimit/time.Minute), "UNLIMITED") }),
		jobOnlyField("Planned", 10, planned),
		jobOnlyField("PlannedCPU", 10, plannedCPU),
		jobOnlyField("PlannedCPURAW", 10, plannedCPURaw),
		// The last three had these names before Slurm 23.02.
		jobOnlyField("Reserved", 10, planned),
		jobOnlyField("ResvCPU", 10, plannedCPU),
		jobOnlyField("ResvCPURAW", 10, plannedCPURaw),
	}
}

// waitTime is how long a job waited once it was eligible, in whole seconds.
func waitTime(r jobRow) time.Duration {
	until := r.WaitedUntil()
	since := format.FirstTime(r.EligibleTime(), until)
	return max(0, until.Sub(since)).Truncate(time.Second)
}

func sizeFields() column.Fields[jobRow] {
	cpus := func(r jobRow) string { return format.Int(r.Amount().CPUs) }
	return column.Fields[jobRow]{
		uncutField("AllocCPUS", 10, cpus),
		uncutField("NCPUS", 10, cpus),
		uncutField("NNodes", 8, func(r jobRow) string { return format.Int(r.Amount().Nodes) }),
		field("ReqCPUS", 8, func(r jobRow) string { return format.Int(needed(r).CPUs) }),
		field("ReqNodes", 8, func(r jobRow) string { return format.Int(needed(r).Nodes) }),
		field("AllocNodes", 10, allocatedNodes),
		field("AllocTRES", 10, allocatedTRES),
		jobOnlyField("Licenses", 10, func(r jobRow) string { return r.Request.Shape().Resources.Licenses() }),
		jobOnlyField("ReqTRES", 10, func(r jobRow) string { return sortedTRES(r, r.Requested()) }),
		jobOnlyField("ReqMem", 10, func(r jobRow) string { return r.FormatMemory(r.Requested().Memory) }),
	}
}

// needed is the least that a job asked for. A step is taken to have asked for what it got.
func needed(r jobRow) job.Amount {
	if r.Step != nil {
		return r.Amount()
	}
	return sched.Need(r.Job)
}

func allocatedNodes(r jobRow) string {
	if !r.HasAllocation() {
		return "0"
	}
	return format.Int(r.Amount().Nodes)
}

func allocatedTRES(r jobRow) string {
	if !r.HasAllocation() {
		return ""
	}
	return sortedTRES(r, r.Allocated())
}

// sortedTRES lists an amount as accounting does: by the resources' names, and with billing only for a job.
func sortedTRES(r jobRow, amount job.Amount) string {
	text := r.FormatBilledTRES(amount)
	if r.Step != nil {
		text = r.FormatTRES(amount)
	}
	return strings.Join(slices.Sorted(strings.SplitSeq(text, ",")), ",")
}

func fixedJobFields() column.Fields[jobRow] {
	fixed := fixedField[jobRow]
	return column.Fields[jobRow]{
		fixed("AdminComment", 15, ""),
		fixed("AssocID", 7, "0"),
		fixed("BlockID", 16, ""),
		fixed("Container", 19, ""),
		fixed("DBIndex", 10, "0"),
		fixed("Extra", 15, ""),
		fixed("Flags", 19, ""),
		fixed("McsLabel", 12, ""),
		fixed("QOSRAW", 6, "1"),
		fixed("ReservationId", 8, ""),
		fixed("SystemComment", 15, ""),
		fixed("WCKeyID", 10, "0"),
	}
}
