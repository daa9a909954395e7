package queue

// This file has what qstat prints of jobs.

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// pbsColumn is a column of one of qstat's tables. A longer value is cut, unless the width is negative.
type pbsColumn[R any] struct {
	header string
	width  int
	text   func(R) string
}

type jobColumn = pbsColumn[pbsRow]

// printPBSTable prints nothing if there are no rows, as PBS does.
func printPBSTable[R any](w *bufio.Writer, columns []pbsColumn[R], rows iter.Seq[R]) {
	printLine := func(text func(pbsColumn[R]) string) {
		var line strings.Builder
		for _, c := range columns {
			cell := job.Printable(text(c))
			if c.width > 0 {
				cell = column.FirstRunes(cell, c.width)
			}
			fmt.Fprintf(&line, "%-*s ", max(c.width, -c.width), cell)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
	hasHeader := false
	for row := range rows {
		if !hasHeader {
			printLine(func(c pbsColumn[R]) string { return c.header })
			printLine(func(c pbsColumn[R]) string { return strings.Repeat("-", max(c.width, -c.width)) })
			hasHeader = true
		}
		// Scripts split these lines at spaces, so no value may be empty or have one.
		printLine(func(c pbsColumn[R]) string { return strings.ReplaceAll(cmp.Or(c.text(row), "--"), " ", "_") })
	}
}

func (o *qstatOptions) printJobs(w *bufio.Writer, rows iter.Seq[pbsRow]) {
	if !o.full {
		printPBSTable(w, o.columns(), rows)
		return
	}
	for row := range rows {
		printPBSJob(w, row)
	}
}

func (o *qstatOptions) columns() []jobColumn {
	nameWidth := 16
	if o.wide {
		nameWidth = 32
	}
	id := jobColumn{"Job id", -16, func(r pbsRow) string { return r.id }}
	name := jobColumn{"Name", nameWidth, pbsRow.Name}
	user := jobColumn{"User", -16, pbsRow.UserName}
	state := jobColumn{"S", 1, func(r pbsRow) string { return r.state }}
	queue := jobColumn{"Queue", -8, func(r pbsRow) string { return r.Partition }}
	used := jobColumn{"Time Use", -8, func(r pbsRow) string { return pbsClock(r.RunTime()) }}
	if !o.alternative {
		return []jobColumn{id, name, user, used, state, queue}
	}
	columns := []jobColumn{
		id, user, queue, name,
		{"SessID", 6, func(pbsRow) string { return "" }},
		{"NDS", -3, func(r pbsRow) string { return format.Int(r.AllocatedOrRequested().Nodes) }},
		{"TSK", -3, func(r pbsRow) string { return format.Int(r.AllocatedOrRequested().CPUs) }},
		{"Memory", -8, func(r pbsRow) string { return pbsSize(r.AllocatedOrRequested().Memory) }},
		{"Limit", -8, func(r pbsRow) string { return pbsLimit(r.TimeLimit) }},
		state, used,
	}
	if o.withNodes {
		columns = append(columns, jobColumn{"Nodes", -5, execHost})
	}
	return columns
}

// printPBSJob is one job of qstat -f. It leaves out the attributes that are empty.
func printPBSJob(w *bufio.Writer, r pbsRow) {
	add := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "    %s = %s\n", name, job.Printable(value))
		}
	}
	addTime := func(name string, t time.Time) {
		if !t.IsZero() {
			add(name, t.Local().Format(time.ANSIC))
		}
	}
	size := r.AllocatedOrRequested()
	fmt.Fprintf(w, "Job Id: %s\n", r.id)
	add("Job_Name", r.Name())
	add("Job_Owner", r.UserName()+"@"+r.Request.SubmitHost)
	add("job_state", r.state)
	add("queue", r.Partition)
	add("server", r.Cluster)
	add("Account_Name", r.Request.Account)
	addTime("ctime", r.Submitted)
	addTime("stime", r.Started)
	addTime("obittime", r.Ended)
	add("depend", r.Request.Dependency.Text())
	add("exec_host", execHost(r))
	if !strings.HasSuffix(r.id, "[]") { // Each element of an array has its own.
		add("Output_Path", r.StdoutPath())
		add("Error_Path", r.StderrPath())
	}
	add("Resource_List.nodect", format.Int(size.Nodes))
	add("Resource_List.ncpus", format.Int(size.CPUs))
	add("Resource_List.ngpus", format.CountOr(size.GPUs, ""))
	add("Resource_List.mem", pbsSize(size.Memory))
	add("Resource_List.walltime", pbsLimit(r.TimeLimit))
	if r.HasAllocation() {
		add("resources_used.walltime", pbsClock(r.RunTime()))
	}
	if r.State.Ended() && r.HasAllocation() {
		var usage job.Usage
		for i := range r.Allocation {
			usage = usage.With(r.Allocation[i].Usage)
		}
		add("resources_used.cput", pbsClock(usage.CPU()))
		add("resources_used.mem", pbsSize(usage.PeakMemory))
	}
	if r.state == "F" {
		add("Exit_status", format.Int(pbsExitStatus(r.Job)))
		add("comment", string(r.State))
	} else if r.State == job.Pending {
		add("comment", "Not running: "+r.Reason())
	}
	fmt.Fprintln(w)
}

// pbsExitStatus is zero only for a job that completed. PBS adds 256 to a signal, and has negative numbers for a job
// that its script did not end.
func pbsExitStatus(j *job.Job) int {
	switch {
	case j.Exit.Signal != 0:
		return 256 + j.Exit.Signal
	case j.Exit.Code == 0 && j.State != job.Completed:
		return -1
	}
	return j.Exit.Code
}

func pbsState(j *job.Job) string {
	switch {
	case j.State.Ended():
		return "F"
	case j.State == job.Running:
		return "R"
	case j.State == job.Suspended:
		return "S"
	case j.State == job.Completing:
		return "E"
	case j.Hold != "" || j.Wait.Reason == sched.Dependency || j.Wait.Reason == sched.DependencyNever:
		return "H"
	case j.Wait.Reason == sched.BeginTime:
		return "W"
	}
	return "Q"
}

// execHost lists a job's nodes, each with its number of CPUs, as in n1/0*4+n2/0*4.
func execHost(r pbsRow) string {
	if !r.HasAllocation() {
		return ""
	}
	var hosts []string
	for i := range r.Allocation {
		hosts = append(hosts, fmt.Sprintf("%s/0*%d", r.Allocation[i].Node, len(r.Allocation[i].CPUs)))
	}
	return strings.Join(hosts, "+")
}

func pbsClock(d time.Duration) string {
	seconds := int64(d / time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func pbsLimit(limit time.Duration) string {
	if limit == 0 {
		return ""
	}
	return pbsClock(limit)
}

func pbsSize(size job.Bytes) string {
	switch {
	case size == 0:
		return ""
	case size%topology.GiB == 0:
		return format.Int(size/topology.GiB) + "gb"
	case size%topology.MiB == 0:
		return format.Int(size/topology.MiB) + "mb"
	}
	return format.Int(size/topology.KiB) + "kb"
}
