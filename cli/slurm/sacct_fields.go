package slurm

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/column"
	"skerry/job"
	"skerry/node/usage"
	"skerry/sched"
)

// accountingFields are in the order of their names, which decides what an abbreviation means.
// Here Detail marks the fields of a job that are made from its steps.
func accountingFields() column.Fields[jobRow] {
	fields := slices.Concat(identityFields(), timeFields(), sizeFields(), usageFields(), blankFields[jobRow](`
		AdminComment:15 AssocID:7:0 BlockID:16 Container:19 DBIndex:10:0 Extra:15 Flags:19 Licenses:10 McsLabel:12
		QOSRAW:6:1 ReservationId:8 SystemComment:15 WCKeyID:10:0`))
	slices.SortFunc(fields, byName)
	return fields
}

func (r jobRow) accountedState() string {
	state := r.State
	cause := r.Cause
	if r.step != nil {
		state = r.step.State
		cause = r.step.Cause
		if r.step.ID < 0 || r.State == job.Cancelled {
			cause = nil
		}
	}
	if r.step != nil && r.step.ID == job.BatchStep && len(r.step.Allocs) > 0 && (state == job.Cancelled || state == job.Failed) {
		// Slurm judges a script by its exit alone, and calls death by any signal a cancellation.
		switch result := r.step.Allocs[0].Result; {
		case result == nil:
		case result.Exit.Signal != 0:
			state = job.Cancelled
		case result.Exit.Code != 0:
			state = job.Failed
		case state == job.Cancelled && result.Elapsed > 0:
			state = job.Completed
		}
	}
	if state == job.Cancelled && cause != nil && cause.Kind == job.ByCancel {
		return "CANCELLED by " + itoa(cause.ByUID)
	}
	return string(recordedState(state))
}

func (r jobRow) waitReason() string {
	if r.State != job.Pending {
		return "None"
	}
	return r.reason()
}

func identityFields() column.Fields[jobRow] {
	return slices.Concat(column.Fields[jobRow]{
		reportField("JobID", -12, jobRow.label),
		reportField("JobIDRaw", -12, func(r jobRow) string { return itoa(r.ID) + r.stepSuffix() }),
		reportField("JobName", 10, jobRow.name),
		reportField("State", 10, jobRow.accountedState),
		reportField("ExitCode", 8, func(r jobRow) string {
			if r.step != nil {
				return exitCode(r.step.Exit)
			}
			return exitCode(r.Exit)
		}),
		reportField("Account", 10, func(r jobRow) string { return r.Request.Account }),
		reportField("Cluster", 10, func(r jobRow) string { return r.cluster }),
		reportField("NodeList", 15, func(r jobRow) string { return cmp.Or(r.nodeList(), "None assigned") }),
		reportField("SubmitLine", 20, func(r jobRow) string {
			if r.step != nil {
				return strings.TrimPrefix(r.step.Invocation.Plain()+" "+strings.Join(r.step.Command, " "), " ")
			}
			return r.Request.SubmitLine.Plain()
		}),
		reportField("Layout", 9, func(r jobRow) string {
			if r.step == nil {
				return ""
			}
			return layoutName(r.step)
		}),
		jobOnlyField("Partition", 10, jobRow.partitions),
		jobOnlyField("User", 9, jobRow.userName),
		jobOnlyField("UID", 6, func(r jobRow) string { return itoa(r.User.UID) }),
		jobOnlyField("Group", 9, jobRow.groupName),
		jobOnlyField("GID", 6, func(r jobRow) string { return itoa(r.User.GID) }),
		jobOnlyField("QOS", 10, jobRow.qos),
		jobOnlyField("WCKey", 10, func(r jobRow) string { return r.Request.WCKey }),
		jobOnlyField("Comment", 14, func(r jobRow) string { return r.Request.Comment }),
		jobOnlyField("Constraints", 19, func(r jobRow) string { return r.Request.Shape.Constraint }),
		jobOnlyField("Reservation", 20, func(r jobRow) string { return r.Request.Reservation }),
		jobOnlyField("Priority", 10, func(r jobRow) string { return itoa(r.priority()) }),
		jobOnlyField("Reason", 22, jobRow.waitReason),
		jobOnlyField("Restarts", 8, func(r jobRow) string { return itoa(r.Attempt) }),
		jobOnlyField("WorkDir", 20, func(r jobRow) string { return r.Request.WorkDir }),
		jobOnlyField("StdIn", 20, jobRow.stdin),
		jobOnlyField("StdOut", 20, jobRow.stdout),
		jobOnlyField("StdErr", 20, jobRow.stderr),
		jobOnlyField("FailedNode", 10, func(r jobRow) string {
			if r.State != job.NodeFail || r.Cause == nil {
				return ""
			}
			return r.Cause.Node
		}),
	}, detailed(jobOnlyField("DerivedExitCode", 15, func(r jobRow) string { return exitCode(r.derivedExit()) })))
}

func layoutName(s *job.Step) string {
	if s.ID < 0 {
		return "Unknown"
	}
	kind := string(cmp.Or(s.Layout.Kind, job.Block))
	return strings.ToUpper(kind[:1]) + kind[1:]
}

func timeFields() column.Fields[jobRow] {
	moment := func(name string, ofJob func(jobRow) time.Time, ofStep func(*job.Step) time.Time) jobField {
		f := reportField(name, 19, func(r jobRow) string {
			if r.step != nil {
				return r.moment(ofStep(r.step), "Unknown")
			}
			return r.moment(ofJob(r), "Unknown")
		})
		f.Shorten = overflowIf(func(string) bool { return false }) // With no "+": people write Start%16 to drop the seconds.
		return f
	}
	whole := func(name string, text func(jobRow) string) jobField {
		f := reportField(name, 10, text)
		f.Shorten = overflowIf(func(text string) bool { return text != name })
		return f
	}
	stepStart := func(s *job.Step) time.Time { return s.Started }
	start := moment("Start", func(r jobRow) time.Time { return r.Started }, stepStart)
	started := start.Text
	start.Text = func(r jobRow) string {
		if r.Started.IsZero() && r.State.Ended() {
			return "None"
		}
		return started(r)
	}
	waited := func(r jobRow) time.Duration {
		until := firstTime(r.Started, r.Ended, r.now)
		return max(0, until.Sub(firstTime(r.eligible(), until))).Truncate(time.Second)
	}
	waitedCPU := func(r jobRow) usage.CPUTime { return usage.Times(r.amount().CPUs, waited(r)) }
	cpuTime := func(r jobRow) usage.CPUTime { return usage.Times(r.amount().CPUs, r.elapsed().Truncate(time.Second)) }
	fields := column.Fields[jobRow]{
		start,
		moment("Submit", func(r jobRow) time.Time { return r.Submitted }, stepStart),
		moment("Eligible", jobRow.eligible, stepStart),
		moment("End", func(r jobRow) time.Time { return r.Ended }, func(s *job.Step) time.Time { return s.Ended }),
		whole("Elapsed", func(r jobRow) string { return clock(r.elapsed()) }),
		reportField("ElapsedRaw", 10, func(r jobRow) string { return seconds(r.elapsed()) }),
		whole("CPUTime", func(r jobRow) string { return cpuClock(cpuTime(r)) }),
		reportField("CPUTimeRAW", 10, func(r jobRow) string { return itoa(cpuTime(r) / usage.Second) }),
		whole("Suspended", func(r jobRow) string { return clock(r.SuspendedFor) }),
		jobOnlyField("Timelimit", 10, func(r jobRow) string { return limitOr(r.TimeLimit, clock, "UNLIMITED") }),
		jobOnlyField("TimelimitRaw", 10, func(r jobRow) string { return countOr(int(r.TimeLimit/time.Minute), "UNLIMITED") }),
	}
	for _, names := range [][3]string{{"Planned", "PlannedCPU", "PlannedCPURAW"}, {"Reserved", "ResvCPU", "ResvCPURAW"}} { // Before and after Slurm 23.02.
		fields = append(fields,
			jobOnlyField(names[0], 10, func(r jobRow) string { return clock(waited(r)) }),
			jobOnlyField(names[1], 10, func(r jobRow) string { return cpuClock(waitedCPU(r)) }),
			jobOnlyField(names[2], 10, func(r jobRow) string { return itoa(waitedCPU(r) / usage.Second) }))
	}
	return fields
}

func sizeFields() column.Fields[jobRow] {
	count := func(name string, width int, of func(job.Amount) int) jobField {
		f := reportField(name, width, func(r jobRow) string { return itoa(of(r.amount())) })
		f.Shorten = overflowIf(func(text string) bool { return text != name })
		return f
	}
	asked := func(name string, of func(job.Amount) int) jobField {
		return reportField(name, 8, func(r jobRow) string {
			if r.step != nil {
				return itoa(of(r.amount()))
			}
			return itoa(of(sched.Need(r.Job)))
		})
	}
	cpus := func(a job.Amount) int { return a.CPUs }
	nodes := func(a job.Amount) int { return a.Nodes }
	// Accounting sorts resources by name.
	resources := func(r jobRow, a job.Amount) string {
		return strings.Join(slices.Sorted(strings.SplitSeq(r.resources(a, r.step == nil), ",")), ",")
	}
	return column.Fields[jobRow]{
		count("AllocCPUS", 10, cpus), count("NCPUS", 10, cpus), count("NNodes", 8, nodes), asked("ReqCPUS", cpus), asked("ReqNodes", nodes),
		reportField("AllocNodes", 10, func(r jobRow) string {
			if !r.placed() {
				return "0"
			}
			return itoa(r.amount().Nodes)
		}),
		reportField("AllocTRES", 10, func(r jobRow) string {
			if !r.placed() {
				return ""
			}
			return resources(r, r.amount())
		}),
		jobOnlyField("ReqTRES", 10, func(r jobRow) string { return resources(r, r.requested()) }),
		jobOnlyField("ReqMem", 10, func(r jobRow) string { return r.memory(r.requested().Memory) }),
	}
}
