package control

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// This file has "scontrol show" for jobs and steps. Programs parse these lines, so each has all of Slurm's keys in
// Slurm's order. A key for something that skerry does not have gets Slurm's default value.

// loadJobRows makes a row for each job that passes a filter. It is an error if the filter names jobs and finds none.
func (s *scontrol) loadJobRows(filter api.JobFilter) ([]format.JobRow, error) {
	list, err := query.Jobs(s.inv, query.WholeJobs(filter))
	if err != nil {
		return nil, err
	}
	if len(filter.Refs) > 0 && len(list.Jobs) == 0 {
		return nil, query.ErrUnknownJob
	}
	formatter := query.JobFormatter(s.inv, list)
	var rows []format.JobRow
	for _, j := range list.Jobs {
		rows = append(rows, formatter.Row(j))
	}
	return rows, nil
}

// showJobs shows the jobs with the given ids, or all.
func (s *scontrol) showJobs(ids string) error {
	refs, err := job.ParseRefs(ids)
	if err != nil {
		return query.ErrUnknownJob
	}
	rows, err := s.loadJobRows(api.JobFilter{Refs: refs, Steps: s.details, Estimates: true})
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return s.inform("No jobs in the system")
	}
	for _, row := range rows {
		s.printDescription(describeJob(row, s.details))
	}
	return nil
}

func describeJob(r format.JobRow, details bool) description {
	var d description
	d.addIdentity(r)
	if details {
		d.add("DerivedExitCode=%s", format.ExitCode(r.DerivedExit()))
	}
	d.addTimes(r)
	d.addNodes(r)
	d.addSize(r)
	if details && r.HasAllocation() {
		d.addAllocation(r)
	}
	d.addConstraints(r)
	d.addCommand(r)
	d.addOptionalRequests(r)
	return d
}

// addIdentity says which job this is, whose it is, and its state.
func (d *description) addIdentity(r format.JobRow) {
	request := &r.Request
	array := ""
	if r.Array != nil {
		array = " ArrayJobId=" + format.Int(r.Array.ID) + " ArrayTaskId=" + r.ArrayIndexes()
		if r.Array.Limit > 0 {
			array += " ArrayTaskThrottle=" + format.Int(r.Array.Limit)
		}
	}
	wckey := ""
	if request.WCKey != "" {
		wckey = " WCKey=" + request.WCKey
	}
	reason := strings.ReplaceAll(r.Reason(), " ", "_")
	mayRequeue := request.Requeue != job.RequeueNever
	d.add("JobId=%d%s JobName=%s", r.ID, array, request.Name)
	d.add("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", r.UserName(), r.User.UID, r.GroupName(), r.User.GID)
	d.add("Priority=%d Nice=%d Account=%s QOS=%s%s",
		r.EffectivePriority(), request.Nice, format.OrNull(request.Account), r.QOS(), wckey)
	d.add("JobState=%s Reason=%s Dependency=%s", r.State, reason, format.OrNull(request.Dependency.String()))
	d.add("Requeue=%s Restarts=%d BatchFlag=%s Reboot=0 ExitCode=%s",
		format.Bit(mayRequeue), r.Attempt, format.Bit(request.Batch), format.ExitCode(r.ShownExit()))
}

func (d *description) addTimes(r format.JobRow) {
	eligible := r.FormatTime(r.EligibleTime(), "Unknown")
	secondsBeforeSuspension := "0"
	if !r.SuspendedAt.IsZero() {
		secondsBeforeSuspension = format.Seconds(r.RunTime())
	}
	d.add("RunTime=%s TimeLimit=%s TimeMin=%s",
		format.Clock(r.RunTime()), format.ClockOr(r.TimeLimit, "UNLIMITED"), format.ClockOr(r.Request.TimeMin, "N/A"))
	d.add("SubmitTime=%s EligibleTime=%s", r.FormatTime(r.Submitted, "Unknown"), eligible)
	d.add("AccrueTime=%s", eligible)
	d.add("StartTime=%s EndTime=%s Deadline=%s",
		r.FormatTime(r.StartTime(), "Unknown"),
		r.FormatTime(r.EndTime(), "Unknown"),
		r.FormatTime(r.Request.Deadline, "N/A"))
	d.add("SuspendTime=%s SecsPreSuspend=%s LastSchedEval=%s Scheduler=Main",
		r.FormatTime(r.SuspendedAt, "None"), secondsBeforeSuspension, r.FormatTime(r.WaitedUntil(), ""))
}

// addNodes says where the job came from, which nodes it asked for, and which it got or is planned to get.
func (d *description) addNodes(r format.JobRow) {
	shape := r.Request.Shape()
	ownerPID := 0 // The process of its srun or salloc stands in for Slurm's session id.
	if r.Owner != nil {
		ownerPID = r.Owner.PID
	}
	d.add("Partition=%s AllocNode:Sid=%s:%d", r.PartitionList(), r.Request.SubmitHost, ownerPID)
	d.add("ReqNodeList=%s ExcNodeList=%s",
		format.OrNull(topology.Compress(shape.Nodes)), format.OrNull(topology.Compress(shape.Exclude)))
	if r.State == job.Pending && len(r.Wait.Nodes) > 0 {
		d.add("NodeList= SchedNodeList=%s", topology.Compress(r.Wait.Nodes))
	} else {
		d.add("NodeList=%s", r.NodeList())
	}
	if r.HasAllocation() {
		d.add("BatchHost=%s", r.BatchHost())
	}
}

func (d *description) addSize(r format.JobRow) {
	shape := r.Request.Shape()
	amount := r.Amount()
	nodes := format.Int(r.NodeCount())
	if !r.HasAllocation() && shape.MaxNodes > 0 {
		nodes += "-" + format.Int(shape.MaxNodes)
	}
	allocatedTRES := "(null)"
	if r.HasAllocation() {
		allocatedTRES = r.FormatBilledTRES(r.Allocated())
	}
	d.add("NumNodes=%s NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:*:%s",
		nodes, amount.CPUs, amount.Tasks, max(1, shape.CPUsPerTask), format.CountOr(shape.ThreadsPerCore, "*"))
	// Slurm 23.02 split TRES into ReqTRES and AllocTRES, and scripts for both forms are in use.
	d.add("TRES=%s", r.FormatBilledTRES(r.AllocatedOrRequested()))
	d.add("ReqTRES=%s", r.FormatBilledTRES(r.Requested()))
	d.add("AllocTRES=%s", allocatedTRES)
	d.add("Socks/Node=* NtasksPerN:B:S:C=%d:0:%s:%s CoreSpec=*",
		shape.TasksPerNode, format.CountOr(shape.TasksPerSock, "*"), format.CountOr(shape.TasksPerCore, "*"))
}

// addAllocation gives the job's exact CPUs, memory and GPUs. Neighbouring nodes with equal allocs take one line.
func (d *description) addAllocation(r format.JobRow) {
	describe := func(alloc job.NodeAlloc) string {
		gres := r.HeldGresIn(&alloc)
		return fmt.Sprintf("CPU_IDs=%s Mem=%d GRES=%s", job.Spans(alloc.CPUs), alloc.Memory.MiB(), gres)
	}
	d.add("JOB_GRES=%s", format.OrNull(r.HeldGres()))
	var nodes []string
	for i, alloc := range r.Allocation {
		nodes = append(nodes, alloc.Node)
		nextIsEqual := i+1 < len(r.Allocation) && describe(r.Allocation[i+1]) == describe(alloc)
		if !nextIsEqual {
			d.add("  Nodes=%s %s", topology.Compress(nodes), describe(alloc))
			nodes = nil
		}
	}
}

// addConstraints says what each of the job's nodes must offer.
func (d *description) addConstraints(r format.JobRow) {
	memory, perCPU := r.MinMemory()
	memoryKey := "MinMemoryNode"
	if perCPU {
		memoryKey = "MinMemoryCPU"
	}
	d.add("MinCPUsNode=%d %s=%s MinTmpDiskNode=0", r.MinCPUsPerNode(), memoryKey, r.FormatMemory(memory))
	d.add("Features=%s DelayBoot=00:00:00", format.OrNull(r.Request.Shape().Constraint))
	d.addUnlessEmpty("Reservation", r.Request.Reservation)
	d.add("OverSubscribe=%s Contiguous=0 Licenses=%s Network=(null)",
		r.OverSubscribe(), format.OrNull(r.Request.Shape().Resources.Licenses()))
}

func (d *description) addCommand(r format.JobRow) {
	d.add("Command=%s", format.OrNull(r.Request.Command))
	d.add("WorkDir=%s", r.Request.WorkDir)
	d.addUnlessEmpty("Comment", r.Request.Comment)
	if r.Request.Batch {
		d.add("StdErr=%s", r.StderrPath())
		d.add("StdIn=%s", r.StdinPath())
		d.add("StdOut=%s", r.StdoutPath())
	}
}

// addOptionalRequests adds the lines that Slurm prints only for a job that used their options.
func (d *description) addOptionalRequests(r format.JobRow) {
	request := &r.Request
	shape := request.Shape()
	if shape.Switches > 0 {
		d.add("Switches=%d@%s", shape.Switches, format.Clock(shape.SwitchWait))
	}
	d.addUnlessEmpty("CpusPerTres", format.PerGPU(int64(shape.CPUsPerGPU)))
	d.addUnlessEmpty("MemPerTres", format.PerGPU(shape.MemPerGPU.MiB()))
	d.addUnlessEmpty("TresPerJob", r.FormatGPUs(shape.GPUs))
	d.addUnlessEmpty("TresPerNode", r.GresPerNode())
	d.addUnlessEmpty("TresPerTask", r.FormatGPUs(shape.GPUsPerTask))
	if len(request.MailTypes) > 0 {
		d.add("MailUser=%s MailType=%s", cmp.Or(request.MailUser, r.UserName()), strings.Join(request.MailTypes, ","))
	}
}

// showSteps shows the running steps with the given ids or of the given jobs, or all.
func (s *scontrol) showSteps(ids string) error {
	refs, err := job.ParseRefs(ids)
	if err != nil {
		return query.ErrUnknownJob
	}
	rows, err := s.loadJobRows(api.JobFilter{Refs: refs, Steps: true})
	if err != nil {
		return err
	}
	selection := query.NewSelection(refs)
	found := false
	for _, row := range rows {
		for _, step := range row.Steps {
			if !step.State.Ended() && selection.HasStep(row.Job, step.ID) {
				s.printDescription(describeStep(row.ForStep(step)))
				found = true
			}
		}
	}
	switch {
	case found:
		return nil
	case ids != "":
		return s.notFound("Job step", ids)
	}
	return s.inform("No job steps in the system")
}

func describeStep(r format.JobRow) description {
	step := r.Step
	amount := r.Amount()
	srun := cmp.Or(step.Owner, &job.Process{})
	var d description
	d.add("StepId=%s UserId=%d StartTime=%s TimeLimit=%s", r.DisplayID(), r.User.UID,
		r.FormatTime(step.Started, "Unknown"), format.ClockOr(step.Options.TimeLimit, "UNLIMITED"))
	d.add("State=%s Partition=%s NodeList=%s", step.State, r.Partition, r.NodeList())
	d.add("Nodes=%d CPUs=%d Tasks=%d Name=%s Network=(null)", amount.Nodes, amount.CPUs, max(1, amount.Tasks), r.Name())
	d.add("TRES=%s", r.FormatTRES(r.Allocated()))
	d.add("ResvPorts=(null)")
	d.add("CPUFreqReq=Default Dist=%s", format.Distribution(step))
	d.add("SrunHost:Pid=%s:%d", format.OrNull(srun.Node), srun.PID)
	return d
}
