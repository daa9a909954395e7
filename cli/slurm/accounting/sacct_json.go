package accounting

// This file is sacct --json. Unlike the table, it writes each run as history sends it, and so not in the order of ids.

import (
	"cmp"
	"maps"
	"path/filepath"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

// object keeps the lines of the documents short.
type object = document.Object

// WriteHistory writes what `sacct --json` does with these options.
func WriteHistory(inv *command.Invocation, w *document.Writer, options []option.Given) error {
	o := sacctOptions{now: inv.Now}
	if err := o.table().ApplyGiven(options); err != nil {
		return err
	}
	return o.writeDocument(inv, w)
}

func (o *sacctOptions) writeDocument(inv *command.Invocation, w *document.Writer) error {
	if err := o.finishFilter(inv); err != nil {
		return err
	}
	filter := o.filter
	filter.JobFilter = query.WholeJobs(filter.JobFilter)
	filter.Steps = true // A job's CPU time and derived exit code come from them.
	formatter := query.NewFormatter(inv, inv.Now)
	formatter.MaxIndexesLength = 0
	selection := query.NewSelection(o.filter.Refs)
	tres := newTRESList(formatter)
	list := w.List("jobs")
	// History sends a run again if it changes meanwhile. The first was right when the listing began.
	isWritten := map[job.Run]bool{}
	err := api.StreamHistory(inv.Ctx, inv.Client, filter, func(page api.JobList) error {
		formatter.Now = page.Now.In(inv.Now.Location())
		formatter.Cluster = page.Cluster
		w.Meta.Cluster = page.Cluster
		for _, j := range page.Jobs {
			row := formatter.Row(j)
			if isWritten[j.Run()] || !o.passes(row) {
				continue
			}
			isWritten[j.Run()] = true
			if rows := o.rowsOfRun(row, selection); len(rows) > 0 {
				if err := list.Add(describeRun(rows, tres)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return query.ContactError(err)
	}
	return list.End(nil)
}

// describeRun makes one item of the rows of a run and its steps. The row of the run itself may be missing.
func describeRun(rows []jobRow, tres tresList) object {
	r := rows[0].ForStep(nil)
	steps := document.List[object]()
	for _, row := range rows {
		if row.Step != nil {
			steps = append(steps, describeStep(row, tres))
		}
	}
	allocated := document.List[object]()
	allocatedNodes := 0
	if r.HasAllocation() {
		allocated = tres.billed(r.Allocated())
		allocatedNodes = r.Amount().Nodes
	}
	perCPU, perNode := document.MinMemory(r)
	described := object{
		"steps":             steps,
		"time":              runTimes(r),
		"state":             object{"current": document.List(accountedState(r.State)), "reason": waitReason(r)},
		"exit_code":         document.Exit(r.ShownExit()),
		"derived_exit_code": document.Exit(r.DerivedExit()),
		"failed_node":       r.FailedNode(),
		"kill_request_user": cancelledBy(r.Cause),
		"hold":              r.EffectivePriority() == 0,
		"priority":          document.Set(r.EffectivePriority()),
		"nodes":             cmp.Or(r.NodeList(), "None assigned"),
		"allocation_nodes":  allocatedNodes,
		"tres":              object{"allocated": allocated, "requested": tres.billed(r.Requested())},
		"required":          object{"CPUs": needed(r).CPUs, "memory_per_cpu": perCPU, "memory_per_node": perNode},
	}
	maps.Copy(described, runLabels(r))
	maps.Copy(described, runFiles(r))
	return described
}

// runLabels says which job a run is of, and what that was submitted with.
func runLabels(r jobRow) object {
	request := &r.Request
	place := document.PlaceInArray(r)
	return object{
		"job_id":      r.ID,
		"name":        request.Name,
		"cluster":     r.Cluster,
		"user":        r.UserName(),
		"group":       r.GroupName(),
		"account":     request.Account,
		"partition":   r.PartitionList(),
		"qos":         r.QOS(),
		"wckey":       object{"wckey": request.WCKey, "flags": document.NoFlags()},
		"comment":     object{"job": request.Comment, "administrator": "", "system": ""},
		"constraints": request.Shape().Constraint,
		"licenses":    request.Shape().Resources.Licenses(),
		"reservation": object{"name": request.Reservation, "id": 0},
		"submit_line": r.SubmitLine(),
		"association": object{
			"account": request.Account, "cluster": r.Cluster, "user": r.UserName(), "partition": "", "id": 0,
		},
		"array": object{
			"job_id":  place.ID,
			"task_id": place.Index,
			"task":    place.Waiting,
			"limits":  object{"max": object{"running": object{"tasks": place.Limit}}},
		},

		"block":     "",
		"container": "",
		"extra":     "",
		"flags":     document.NoFlags(),
		"het":       object{"job_id": 0, "job_offset": document.Unset},
		"mcs":       object{"label": ""},
		"script":    "",
		"used_gres": "",
	}
}

// runFiles has the patterns of a batch script's files, and their paths. As in Slurm, errors that go with the output
// have neither.
func runFiles(r jobRow) object {
	var patterns job.Files
	if r.Request.Batch {
		patterns = r.BatchFiles(r.Request.Files)
	}
	stdin, stdout, stderr := document.BatchFiles(r)
	if r.Request.Files.Stderr == "" {
		patterns.Stderr = ""
		stderr = ""
	}
	absolute := func(pattern string) string {
		if pattern == "" || filepath.IsAbs(pattern) {
			return pattern
		}
		return filepath.Join(r.Request.WorkDir, pattern)
	}
	return object{
		"working_directory": r.Request.WorkDir,
		"stdin":             absolute(patterns.Stdin),
		"stdout":            absolute(patterns.Stdout),
		"stderr":            absolute(patterns.Stderr),
		"stdin_expanded":    stdin,
		"stdout_expanded":   stdout,
		"stderr_expanded":   stderr,
	}
}

func cancelledBy(cause *job.Cause) string {
	if cause == nil || cause.Kind != job.ByCancel {
		return ""
	}
	return cmp.Or(cause.By, format.Int(cause.ByUID))
}

func runTimes(r jobRow) object {
	times := usedTimes(r)
	maps.Copy(times, object{
		"submission": document.Unix(r.Submitted),
		"eligible":   document.Unix(r.EligibleTime()),
		"planned":    document.Set(document.Seconds(waitTime(r))),
		"start":      document.Unix(r.Started),
		"end":        document.Unix(r.Ended),
		"limit":      document.SetOr(document.Minutes(r.TimeLimit), document.Infinite),
	})
	return times
}

// usedTimes has the times that a run and a step have in common.
func usedTimes(r jobRow) object {
	split := func(t usage.CPUTime) object {
		return object{"seconds": int64(t / usage.Second), "microseconds": int64(t % usage.Second)}
	}
	used := combinedUsage(r)
	return object{
		"elapsed":   document.Seconds(r.RunTime()),
		"suspended": document.Seconds(r.SuspendedFor),
		"user":      split(used.UserCPU),
		"system":    split(used.SystemCPU),
		"total":     split(used.CPU()),
	}
}

func describeStep(r jobRow, tres tresList) object {
	step := r.Step
	nodes, amount := r.StepExtent(step)
	times := usedTimes(r)
	times["start"] = document.Time(step.Started)
	times["end"] = document.Time(step.Ended)
	none := document.List[object]()
	return object{
		"step":              object{"id": r.RawID(), "name": r.Name()},
		"state":             document.List(accountedState(stepState(step))),
		"exit_code":         document.Exit(r.ShownExit()),
		"kill_request_user": cancelledBy(step.Cause),
		"time":              times,
		"nodes":             object{"count": len(nodes), "range": r.NodeList(), "list": document.List(nodes...)},
		"tasks":             object{"count": max(1, amount.Tasks)},
		"task":              object{"distribution": format.Distribution(step)},
		"tres": object{
			"allocated": tres.of(r.Allocated()),
			"requested": tres.used(usageByNode(r)), // This is Slurm's name for TRESUsageIn.
			"consumed":  object{"max": none, "min": none, "average": none, "total": none},
		},

		"pid": "",
		"CPU": object{
			"governor":            "Unknown",
			"requested_frequency": object{"min": document.Unset, "max": document.Unset},
		},
		"statistics": object{"CPU": object{"actual_frequency": 0}, "energy": object{"consumed": document.Unset}},
	}
}
