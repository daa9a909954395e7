package slurm

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// jobRow is a job, or one step of it, in a listing.
type jobRow struct {
	*job.Job
	*view
	step *job.Step
	// live is what each node says of a running step, for sstat.
	live map[string]job.Usage
}

// amount is what it holds or, before it starts, the least that it needs.
func (r jobRow) amount() job.Amount {
	switch {
	case r.step != nil:
		_, total := r.StepExtent(r.step)
		return total
	case r.placed():
		return r.Allocation.Total()
	}
	return sched.Need(r.Job)
}

// placed is false for a requeued job that still holds the nodes of its last run.
func (r jobRow) placed() bool { return r.State != job.Pending && len(r.Allocation) > 0 }

func (r jobRow) nodeList() string {
	switch {
	case r.step != nil:
		nodes, _ := r.StepExtent(r.step)
		return topology.Compress(nodes)
	case !r.placed():
		return ""
	case len(r.Allocation) == 1:
		return r.Allocation[0].Node
	}
	return topology.Compress(r.Allocation.Nodes())
}

// requested is what the job asked for, with the default memory filled in.
func (r jobRow) requested() job.Amount {
	need := sched.Need(r.Job)
	s := &r.Request.Shape
	if s.MemPerNode+s.MemPerCPU+s.MemPerGPU == 0 || need.Memory == 0 {
		need.Memory = job.Bytes(need.CPUs) * r.defaultMemoryPerCPU()
		if r.placed() {
			need.Memory = r.Allocation.Total().Memory
		}
	}
	return need
}

// holding is what it holds, or else what it requested.
func (r jobRow) holding() job.Amount {
	if r.placed() {
		return r.amount()
	}
	return r.requested()
}

func (r jobRow) defaultMemoryPerCPU() job.Bytes {
	if r.placed() {
		return r.Allocation[0].Memory / job.Bytes(max(1, len(r.Allocation[0].CPUs)))
	}
	return memoryPerCPU(r.nodes(), r.Partition)
}

// minMemory is the memory option that the job gave or got, and whether it counts for each CPU.
func (r jobRow) minMemory() (size job.Bytes, perCPU bool) {
	s := &r.Request.Shape
	if s.MemPerNode > 0 || s.MemPerGPU > 0 || s.AllMemory {
		return s.MemPerNode, false
	}
	if s.MemPerCPU > 0 {
		return s.MemPerCPU, true
	}
	return r.defaultMemoryPerCPU(), true
}

func (r jobRow) minCPUs() int {
	s := &r.Request.Shape
	return max(s.MinCPUs, max(1, s.CPUsPerTask)*max(1, s.TasksPerNode))
}

// label is the id with its array index and its step: "7_3.0".
func (r jobRow) label() string {
	if r.Array.Shared() {
		return itoa(r.Array.ID) + "_[" + r.arrayIndexes() + "]"
	}
	return r.Label() + r.stepSuffix()
}

func (r jobRow) stepSuffix() string {
	if r.step == nil {
		return ""
	}
	return "." + r.step.ID.String()
}

func (r jobRow) name() string {
	if r.step == nil {
		return r.Request.Name
	}
	return cmp.Or(r.step.Name, r.step.ID.String())
}

func (r jobRow) userName() string {
	if r.User.Name == "" {
		return itoa(r.User.UID)
	}
	return r.User.Name
}

func (r jobRow) groupName() string { return cmp.Or(r.User.Group, itoa(r.User.GID)) }
func (r jobRow) qos() string       { return cmp.Or(r.Request.QOS, job.DefaultQOS) }

func (r jobRow) partitions() string {
	if r.State == job.Pending && len(r.Request.Partitions) > 1 {
		return strings.Join(r.Request.Partitions, ",")
	}
	return r.Partition
}

func (r jobRow) arrayID() job.ID {
	if r.Array != nil {
		return r.Array.ID
	}
	return r.ID
}

func (r jobRow) arrayIndexes() string {
	a := r.Array
	switch {
	case a == nil:
		return "N/A"
	case !a.Shared():
		return itoa(a.Index)
	}
	indexes := a.Waiting.String()
	// Slurm writes a stride only for over 5 elements that span over 10.
	if a.Waiting.Len() <= 5 || a.Waiting[len(a.Waiting)-1].Last-a.Waiting[0].First <= 10 {
		indexes = job.Spans(slices.Collect(a.Waiting.All()))
	}
	if a.Limit > 0 {
		indexes += "%" + itoa(a.Limit)
	}
	return indexes
}

// rank orders rows by id, with an array's elements together.
func (r jobRow) rank() int64 {
	index := 0
	if r.Array.Shared() {
		index = r.Array.Waiting[0].First
	} else if r.Array != nil {
		index = r.Array.Index
	}
	return int64(r.arrayID())*(job.MaxArrayIndex+1) + int64(index)
}

// priority is zero only for a held job, as in Slurm.
func (r jobRow) priority() int64 {
	if r.Hold != "" && r.State == job.Pending {
		return 0
	}
	return max(1, cmp.Or(r.Wait.Priority, r.Priority))
}

func (r jobRow) elapsed() time.Duration {
	if r.step == nil {
		return r.Elapsed(r.now)
	}
	return max(0, firstTime(r.step.Ended, r.Ended, r.now).Sub(firstTime(r.step.Started, r.now)))
}

func firstTime(times ...time.Time) time.Time {
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

// eligible is when nothing but room kept it from starting; zero while something else does.
func (r jobRow) eligible() time.Time {
	waitsForJobs := r.Wait.Reason == sched.Dependency || r.Request.Dependency.Verdict() != job.Met
	switch {
	case r.Request.Begin.After(r.Submitted):
		return r.Request.Begin
	case r.State == job.Pending && (r.Hold != "" || waitsForJobs):
		return time.Time{}
	}
	return r.Submitted
}

// start is the real one or the estimate.
func (r jobRow) start() time.Time {
	switch {
	case r.step != nil:
		return r.step.Started
	case r.State != job.Pending:
		return firstTime(r.Started, r.Ended)
	case r.Wait.Reason == sched.BeginTime:
		return firstTime(r.Wait.Start, r.Request.Begin)
	}
	return r.Wait.Start
}

// end is the real one, or when the time limit falls.
func (r jobRow) end() time.Time {
	if start := r.start(); r.Ended.IsZero() && !start.IsZero() && r.TimeLimit > 0 {
		return start.Add(r.TimeLimit + r.SuspendedFor)
	}
	return r.Ended
}

func (r jobRow) reason() string {
	switch r.State {
	case job.Pending:
		switch r.Hold {
		case job.HeldByUser:
			return string(sched.HeldByUser)
		case job.HeldByAdmin:
			return string(sched.HeldByAdmin)
		}
		return cmp.Or(string(r.Wait.Reason), "None")
	case job.Failed:
		if r.Cause != nil && (r.Cause.Kind == job.ByBadLaunch || r.Cause.Kind == job.ByNodeFault) {
			return "JobLaunchFailure"
		}
		return "NonZeroExitCode"
	case job.Timeout:
		return "TimeLimit"
	case job.OutOfMemory:
		return "OutOfMemory"
	case job.NodeFail:
		return "NodeDown"
	case job.Deadline:
		return "DeadLine"
	}
	return "None"
}

func (r jobRow) batchHost() string {
	if !r.placed() {
		return "n/a"
	}
	return r.Allocation[0].Node
}

func (r jobRow) oversubscribe() string {
	switch r.Request.Shape.Exclusive {
	case job.ExclusiveNode:
		return "NO"
	case job.ExclusiveUser:
		return "USER"
	}
	return "OK"
}

// gpus writes one of the job's counts of GPUs, or "" for none.
func (r jobRow) gpus(count int) string {
	switch gpuType := r.Request.Shape.GPUType; {
	case count == 0:
		return ""
	case gpuType != "":
		return "gres/gpu:" + gpuType + ":" + itoa(count)
	}
	return "gres/gpu:" + itoa(count)
}

func (r jobRow) stdin() string {
	return job.ExpandPath(r.Request.WorkDir, cmp.Or(r.Request.Files.Stdin, "none"), r.Job, job.Place{Step: job.BatchStep})
}

func (r jobRow) stdout() string {
	path, _ := r.OutputPaths()
	return path
}

func (r jobRow) stderr() string {
	_, path := r.OutputPaths()
	return path
}

// exitCode is "status:signal".
func exitCode(e job.Exit) string { return itoa(e.Code) + ":" + itoa(e.Signal) }

// derivedExit is the worst of the steps'.
func (r jobRow) derivedExit() (worst job.Exit) {
	for _, s := range r.Steps {
		if s.ID >= 0 {
			worst = worst.Worse(s.Exit)
		}
	}
	return worst
}
