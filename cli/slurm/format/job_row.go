package format

import (
	"cmp"
	"strings"

	"skerry/job"
)

// JobRow is one line of a listing: a job, or one step of it. Its methods work out what Slurm would say of that.
type JobRow struct {
	*job.Job
	*Formatter
	// Step is the step that the row is about. It is nil on the row of the job itself.
	Step *job.Step
	// LiveUsage is what each node says that the running step uses. Only sstat sets it.
	LiveUsage map[string]job.Usage
}

// Row makes the row of a job.
func (f *Formatter) Row(j *job.Job) JobRow { return JobRow{Job: j, Formatter: f} }

// ForStep makes the row of one of the job's steps.
func (r JobRow) ForStep(s *job.Step) JobRow {
	r.Step = s
	return r
}

// IDSortKey orders rows by id, with an array's elements together and in the order of their indexes.
func (r JobRow) IDSortKey() int64 {
	index := 0
	switch {
	case r.Array.Shared():
		index = r.Array.Waiting[0].First
	case r.Array != nil:
		index = r.Array.Index
	}
	return int64(r.ArrayID())*(job.MaxArrayIndex+1) + int64(index)
}

// DisplayID is the id with its array index and its step: "7_3.0", or "7_[4-9]" for waiting elements.
func (r JobRow) DisplayID() string {
	if r.Array.Shared() {
		return Int(r.Array.ID) + "_[" + r.ArrayIndexes() + "]"
	}
	return r.Label() + r.stepSuffix()
}

// RawID is the job's own id with its step, even if the job is an element of an array: "9.0".
func (r JobRow) RawID() string { return Int(r.ID) + r.stepSuffix() }

func (r JobRow) stepSuffix() string {
	if r.Step == nil {
		return ""
	}
	return "." + r.Step.ID.String()
}

// ArrayID is the id of the job's array or, if it is in none, its own.
func (r JobRow) ArrayID() job.ID {
	if r.Array != nil {
		return r.Array.ID
	}
	return r.ID
}

// ArrayIndexes is the element's index, or those of the waiting elements with the array's limit: "4-9%2".
func (r JobRow) ArrayIndexes() string {
	switch {
	case r.Array == nil:
		return "N/A"
	case !r.Array.Shared():
		return Int(r.Array.Index)
	}
	indexes := r.formatIndexes(r.Array.Waiting)
	if r.Array.Limit > 0 {
		indexes += "%" + Int(r.Array.Limit)
	}
	return indexes
}

// Name is the name of the job or the step.
func (r JobRow) Name() string {
	if r.Step == nil {
		return r.Request.Name
	}
	return cmp.Or(r.Step.Name, r.Step.ID.String())
}

// UserName is the owner's name, or else their number.
func (r JobRow) UserName() string {
	if r.User.Name == "" {
		return Int(r.User.UID)
	}
	return r.User.Name
}

// GroupName is the name of the owner's group, or else its number.
func (r JobRow) GroupName() string { return cmp.Or(r.User.Group, Int(r.User.GID)) }

// QOS is the job's QOS label, or else the default one.
func (r JobRow) QOS() string { return cmp.Or(r.Request.QOS, job.DefaultQOS) }

// PartitionList is the job's partition or, while it waits, all that it may start in.
func (r JobRow) PartitionList() string {
	if r.State == job.Pending && len(r.Request.Partitions) > 1 {
		return strings.Join(r.Request.Partitions, ",")
	}
	return r.Partition
}

// EffectivePriority is the priority that Slurm would show, which is zero only for a held job.
func (r JobRow) EffectivePriority() int64 {
	if r.Hold != "" && r.State == job.Pending {
		return 0
	}
	return max(1, cmp.Or(r.Wait.Priority, r.Priority))
}

// StdinPath is the file that the batch script reads, with its pattern expanded.
func (r JobRow) StdinPath() string {
	pattern := cmp.Or(r.Request.Files.Stdin, "none")
	return job.ExpandPath(r.Request.WorkDir, pattern, r.Job, job.Place{Step: job.BatchStep})
}

// StdoutPath is the file of the batch script's output, with its pattern expanded.
func (r JobRow) StdoutPath() string {
	path, _ := r.OutputPaths()
	return path
}

// StderrPath is the file of the batch script's errors, with its pattern expanded.
func (r JobRow) StderrPath() string {
	_, path := r.OutputPaths()
	return path
}

// SubmitLine is the command that made the job or the step.
func (r JobRow) SubmitLine() string {
	if r.Step == nil {
		return r.Request.SubmitLine.Plain()
	}
	// A step that no srun made has no invocation, and so no space before its command.
	return strings.TrimPrefix(r.Step.Invocation.Plain()+" "+strings.Join(r.Step.Command, " "), " ")
}

// FailedNode names the node whose failure ended the job, if one did.
func (r JobRow) FailedNode() string {
	if r.State != job.NodeFail || r.Cause == nil {
		return ""
	}
	return r.Cause.Node
}
