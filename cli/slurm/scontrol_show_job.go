package slurm

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// rowsFor lists the jobs named, or all.
func (s *control) rowsFor(ids string, filter api.JobFilter) (rows []jobRow, refs []job.Ref, err error) {
	filter.Refs, err = job.ParseRefs(ids)
	if err != nil {
		return nil, nil, errUnknownJob
	}
	list, err := s.loadJobs(withoutSteps(filter))
	if err == nil && len(filter.Refs) > 0 && len(list.Jobs) == 0 {
		err = errUnknownJob
	}
	v := s.viewOf(list)
	for _, j := range list.Jobs {
		rows = append(rows, jobRow{Job: j, view: v})
	}
	return rows, filter.Refs, err
}

func (s *control) showJobs(ids string) error {
	rows, _, err := s.rowsFor(ids, api.JobFilter{Steps: s.details, Estimates: true})
	if err == nil && len(rows) == 0 {
		return s.announce("No jobs in the system")
	}
	for _, row := range rows {
		s.printRecord(jobRecord(row, s.details))
	}
	return err
}

func jobRecord(j jobRow, details bool) (r record) {
	request := &j.Request
	array := ""
	if j.Array != nil {
		array = " ArrayJobId=" + itoa(j.Array.ID) + " ArrayTaskId=" + j.arrayIndexes()
		if j.Array.Limit > 0 {
			array += " ArrayTaskThrottle=" + itoa(j.Array.Limit)
		}
	}
	r.add("JobId=%d%s JobName=%s", j.ID, array, request.Name)
	r.add("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", j.userName(), j.User.UID, j.groupName(), j.User.GID)
	wckey := ""
	if request.WCKey != "" {
		wckey = " WCKey=" + request.WCKey
	}
	r.add("Priority=%d Nice=%d Account=%s QOS=%s%s", j.priority(), request.Nice, orNull(request.Account), j.qos(), wckey)
	r.add("JobState=%s Reason=%s Dependency=%s", j.State, strings.ReplaceAll(j.reason(), " ", "_"), orNull(request.Dependency.String()))
	r.add("Requeue=%s Restarts=%d BatchFlag=%s Reboot=0 ExitCode=%s", bit(request.Requeue != job.RequeueNever), j.Attempt, bit(request.Batch), exitCode(j.Exit))
	if details {
		r.add("DerivedExitCode=%s", exitCode(j.derivedExit()))
	}
	r.addTimes(j)
	r.addPlace(j)
	r.addShape(j, details)
	r.add("Command=%s", orNull(request.Command))
	r.add("WorkDir=%s", request.WorkDir)
	r.addIf("Comment", request.Comment)
	if request.Batch {
		r.add("StdErr=%s", j.stderr())
		r.add("StdIn=%s", j.stdin())
		r.add("StdOut=%s", j.stdout())
	}
	shape := &request.Shape
	if shape.Switches > 0 {
		r.add("Switches=%d@%s", shape.Switches, clock(shape.SwitchWait))
	}
	r.addIf("CpusPerTres", perGPU(int64(shape.CPUsPerGPU)))
	r.addIf("MemPerTres", perGPU(shape.MemPerGPU.MiB()))
	r.addIf("TresPerJob", j.gpus(shape.GPUs))
	r.addIf("TresPerNode", j.gpus(shape.GPUsPerNode))
	r.addIf("TresPerTask", j.gpus(shape.GPUsPerTask))
	if len(request.MailTypes) > 0 {
		r.add("MailUser=%s MailType=%s", cmp.Or(request.MailUser, j.userName()), strings.Join(request.MailTypes, ","))
	}
	return r
}

func (r *record) addTimes(j jobRow) {
	eligible := j.moment(j.eligible(), "Unknown")
	before := "0"
	if !j.SuspendedAt.IsZero() {
		before = seconds(j.elapsed())
	}
	r.add("RunTime=%s TimeLimit=%s TimeMin=%s", clock(j.elapsed()), limitOr(j.TimeLimit, clock, "UNLIMITED"), limitOr(j.Request.TimeMin, clock, "N/A"))
	r.add("SubmitTime=%s EligibleTime=%s", j.moment(j.Submitted, "Unknown"), eligible)
	r.add("AccrueTime=%s", eligible)
	r.add("StartTime=%s EndTime=%s Deadline=%s", j.moment(j.start(), "Unknown"), j.moment(j.end(), "Unknown"), j.moment(j.Request.Deadline, "N/A"))
	r.add("SuspendTime=%s SecsPreSuspend=%s LastSchedEval=%s Scheduler=Main", j.moment(j.SuspendedAt, "None"), before, j.moment(firstTime(j.Started, j.Ended, j.now), ""))
}

func (r *record) addPlace(j jobRow) {
	session := 0
	if j.Owner != nil {
		session = j.Owner.PID
	}
	r.add("Partition=%s AllocNode:Sid=%s:%d", j.partitions(), j.Request.SubmitHost, session)
	r.add("ReqNodeList=%s ExcNodeList=%s", orNull(topology.Compress(j.Request.Shape.Nodes)), orNull(topology.Compress(j.Request.Shape.Exclude)))
	if j.State == job.Pending && len(j.Wait.Nodes) > 0 {
		r.add("NodeList= SchedNodeList=%s", topology.Compress(j.Wait.Nodes))
	} else {
		r.add("NodeList=%s", j.nodeList())
	}
	if j.placed() {
		r.add("BatchHost=%s", j.batchHost())
	}
}

func (r *record) addShape(j jobRow, details bool) {
	shape := &j.Request.Shape
	total := j.amount()
	nodes := itoa(total.Nodes)
	if !j.placed() && shape.MaxNodes > 0 {
		nodes += "-" + itoa(shape.MaxNodes)
	}
	r.add("NumNodes=%s NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:*:%s", nodes, total.CPUs, total.Tasks, max(1, shape.CPUsPerTask), countOr(shape.ThreadsPerCore, "*"))
	// Slurm 23.02 split TRES in two, and scripts for both are about.
	r.add("TRES=%s", j.resources(j.holding(), true))
	r.add("ReqTRES=%s", j.resources(j.requested(), true))
	if j.placed() {
		r.add("AllocTRES=%s", j.resources(total, true))
	} else {
		r.add("AllocTRES=(null)")
	}
	r.add("Socks/Node=* NtasksPerN:B:S:C=%d:0:%s:%s CoreSpec=*", shape.TasksPerNode, countOr(shape.TasksPerSock, "*"), countOr(shape.TasksPerCore, "*"))
	if details && j.placed() {
		r.add("JOB_GRES=%s", orNull(strings.TrimPrefix(j.gpus(total.GPUs), "gres/")))
		describe := func(share job.NodeAlloc) string {
			gpus := strings.TrimPrefix(j.gpus(len(share.GPUs)), "gres/")
			if gpus != "" {
				gpus += "(IDX:" + job.Spans(share.GPUs) + ")"
			}
			return fmt.Sprintf("CPU_IDs=%s Mem=%d GRES=%s", job.Spans(share.CPUs), share.Memory.MiB(), gpus)
		}
		var alike []string // Neighbours with equal shares take one line.
		for i, share := range j.Allocation {
			alike = append(alike, share.Node)
			if i+1 == len(j.Allocation) || describe(j.Allocation[i+1]) != describe(share) {
				r.add("  Nodes=%s %s", topology.Compress(alike), describe(share))
				alike = nil
			}
		}
	}
	memory, perCPU := j.minMemory()
	per := "Node"
	if perCPU {
		per = "CPU"
	}
	r.add("MinCPUsNode=%d MinMemory%s=%s MinTmpDiskNode=0", j.minCPUs(), per, j.memory(memory))
	r.add("Features=%s DelayBoot=00:00:00", orNull(shape.Constraint))
	r.addIf("Reservation", j.Request.Reservation)
	r.add("OverSubscribe=%s Contiguous=0 Licenses=(null) Network=(null)", j.oversubscribe())
}

func (s *control) showSteps(ids string) error {
	jobs, refs, err := s.rowsFor(ids, api.JobFilter{Steps: true})
	if err != nil {
		return err
	}
	found := false
	for _, row := range jobs {
		for _, row.step = range row.Steps {
			if !row.step.State.Ended() && namesStep(refs, row.Job, row.step) {
				s.printRecord(stepRecord(row))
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
	return s.announce("No job steps in the system")
}

func stepRecord(j jobRow) (r record) {
	step := j.step
	total := j.amount()
	owner := cmp.Or(step.Owner, &job.Process{})
	r.add("StepId=%s UserId=%d StartTime=%s TimeLimit=%s", j.label(), j.User.UID, j.moment(step.Started, "Unknown"), limitOr(step.Options.TimeLimit, clock, "UNLIMITED"))
	r.add("State=%s Partition=%s NodeList=%s", step.State, j.Partition, j.nodeList())
	r.add("Nodes=%d CPUs=%d Tasks=%d Name=%s Network=(null)", total.Nodes, total.CPUs, max(1, total.Tasks), j.name())
	r.add("TRES=%s", j.resources(total, false))
	r.add("ResvPorts=(null)")
	r.add("CPUFreqReq=Default Dist=%s", layoutName(step))
	r.add("SrunHost:Pid=%s:%d", orNull(owner.Node), owner.PID)
	return r
}
