package report

import (
	"math"
	"slices"
	"strconv"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/usage"
	"skerry/sched"
	"skerry/topology"
)

// Job is the report of `skerry show`: all that is known of one job. Sizes are in bytes and lengths of time in seconds.
type Job struct {
	ID job.ID `json:"id"`
	// Label is the id as Slurm's commands print it: "7", "7_3" or "7_[4-9]".
	Label     string    `json:"label"`
	ArrayID   job.ID    `json:"array_id,omitzero"`
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Partition string    `json:"partition"`
	State     job.State `json:"state"`
	Restarts  int       `json:"restarts"`

	Submitted time.Time `json:"submitted"`
	Progress
	TimeLimit float64 `json:"time_limit_seconds,omitzero"`
	// Reason and ExpectedStart are set for a job that waits.
	Reason        job.Reason `json:"reason,omitzero"`
	ExpectedStart time.Time  `json:"expected_start,omitzero"`

	// Extent is the job's allocation or, if it has not started, the least that it needs.
	Extent
	// GPUModels names the models of its cards, and GPUSize is the memory of the smallest, if that is known.
	GPUModels []string  `json:"gpu_models,omitzero"`
	GPUSize   job.Bytes `json:"gpu_size,omitzero"`
	// IdleWarning is set while the job is about to be ended for leaving its GPUs idle.
	IdleWarning string `json:"idle_warning,omitzero"`
	// Usage and Efficiency are nil until a node has measured something.
	Usage      *Usage      `json:"usage,omitzero"`
	Efficiency *Efficiency `json:"efficiency,omitzero"`
	Advice     *Advice     `json:"advice,omitzero"`
	// Allocs has the job's alloc on each of its nodes.
	Allocs []NodeAlloc `json:"shares"`
	Steps  []Step      `json:"steps"`

	// The remaining fields are empty for a job that has been through [Public].
	Command    string `json:"command,omitzero"`
	SubmitLine string `json:"submit_line,omitzero"`
	Image      string `json:"image,omitzero"`
	WorkDir    string `json:"work_dir,omitzero"`
	Stdout     string `json:"stdout,omitzero"`
	Stderr     string `json:"stderr,omitzero"`
	// Unread lists the script's directives that were not read, each with its line and the reason.
	Unread []string `json:"unread_directives,omitzero"`
}

// Progress says when a job or step ran, and how it ended.
type Progress struct {
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Elapsed float64   `json:"elapsed_seconds"`
	// Exit is nil until the end, and for a job that never started.
	Exit  *Exit  `json:"exit,omitzero"`
	Cause *Cause `json:"cause,omitzero"`
}

// Exit says how a process ended. At most one of the two numbers is not zero.
type Exit struct {
	Code   int `json:"code"`
	Signal int `json:"signal"`
}

// Extent says where a job or step runs, and how much it has on all those nodes together.
type Extent struct {
	NodeList string    `json:"node_list"`
	Nodes    int       `json:"nodes"`
	Tasks    int       `json:"tasks"`
	CPUs     int       `json:"cpus"`
	GPUs     int       `json:"gpus"`
	Memory   job.Bytes `json:"memory"`
	// GPUs counts only whole cards. GPUMemory is the sum of the shares of others, and GPUShare that of their fractions.
	GPUMemory job.Bytes `json:"gpu_memory,omitzero"`
	GPUShare  float64   `json:"gpu_share,omitzero"`
	// Resources has the counted devices and the licences.
	Resources job.Quantities `json:"resources,omitzero"`
}

// GPUText is the count of GPUs for a column: "2", "0.25", the memory of a share that has no card yet, or nothing.
func (e Extent) GPUText() string {
	switch {
	case e.GPUs > 0 || e.GPUShare > 0:
		return formatGPUCount(e.GPUs, e.GPUShare)
	case e.GPUMemory > 0:
		return e.GPUMemory.String()
	}
	return ""
}

func formatGPUCount(whole int, shares float64) string {
	return strconv.FormatFloat(math.Round((float64(whole)+shares)*1000)/1000, 'f', -1, 64)
}

// fractionOfGPUs is the part of an amount's GPUs that is in shares.
func fractionOfGPUs(amount job.Amount) float64 {
	return float64(amount.Others.Of(job.GPU)) / job.WholeGPU
}

// NodeAlloc is a job's alloc on one node. The web page plots its samples against its CPUs and Memory.
type NodeAlloc struct {
	Node    string    `json:"node"`
	Tasks   int       `json:"tasks"`
	CPUs    int       `json:"cpus"`
	GPUs    int       `json:"gpus"`
	Memory  job.Bytes `json:"memory"`
	Usage   *Usage    `json:"usage,omitzero"`
	Samples []Sample  `json:"samples"`
}

// NewJob reports on one job. For a job that runs, live is the reply of api.Stats, which holds what each node has
// measured so far. It may be nil.
//
// A job that was requeued gets no advice here, since that needs its earlier runs. The caller gets it from [Advise].
func NewJob(j *job.Job, now time.Time, live map[string]contract.LiveUsage) Job {
	j = withLiveUsage(j, live)
	r := Job{
		ID:        j.ID,
		Label:     labelOf(j),
		Name:      j.Request.Name,
		User:      usage.ByUser(j),
		Partition: j.Partition,
		State:     j.State,
		Restarts:  j.Attempt,
		Submitted: j.Submitted,
		Progress: Progress{
			Started: j.Started,
			Ended:   j.Ended,
			Elapsed: j.Elapsed(now).Seconds(),
			Cause:   causeOfJob(j),
		},
		TimeLimit:     j.TimeLimit.Seconds(),
		Reason:        j.Wait.Reason,
		ExpectedStart: j.Wait.Start,
		Allocs:        []NodeAlloc{},
		Steps:         []Step{},
		Command:       j.Request.Command,
		Image:         j.Request.Container.ShownImage(),
		SubmitLine:    j.Request.SubmitLine.Quoted(),
		WorkDir:       j.Request.WorkDir,
		Unread:        j.Request.Unread,
	}
	if j.Array != nil {
		r.ArrayID = j.Array.ID
	}
	// The waiting elements of an array have no one output file, and a job without its directory has been made public.
	if r.WorkDir != "" && !j.Array.Shared() {
		r.Stdout, r.Stderr = j.OutputPaths()
	}
	if len(j.Allocation) == 0 {
		r.Extent = newExtent(nil, sched.Need(j))
	} else {
		addRun(&r, j, now, live)
	}
	return r
}

// addRun fills in the parts of a report that only a job with an allocation has.
func addRun(r *Job, j *job.Job, now time.Time, live map[string]contract.LiveUsage) {
	r.Extent = newExtent(j.Allocation.Nodes(), j.Allocation.Total())
	if j.State.Ended() {
		r.Exit = new(Exit(j.Exit))
	}
	r.GPUModels = j.Allocation.GPUModels()
	r.GPUSize = smallestGPU(j)
	r.IdleWarning = idleWarning(j, now)
	elapsed := j.Elapsed(now)
	r.Usage = newUsage(usage.Of(j), elapsed)
	if r.Usage != nil {
		efficiency := usage.EfficiencyOf(j, now)
		r.Efficiency = &Efficiency{CPU: efficiency.CPU(), Memory: efficiency.Memory()}
		r.Advice = Advise([]*job.Job{j}, nil)
	}
	for i := range j.Allocation {
		r.Allocs = append(r.Allocs, newNodeAlloc(&j.Allocation[i], elapsed))
	}
	for _, s := range j.Steps {
		r.Steps = append(r.Steps, newStep(j, s, now, live))
	}
}

// withLiveUsage returns a copy of a job in which each alloc that is not yet released has its node's latest figures.
func withLiveUsage(j *job.Job, live map[string]contract.LiveUsage) *job.Job {
	copied := *j
	copied.Allocation = slices.Clone(j.Allocation)
	for i := range copied.Allocation {
		alloc := &copied.Allocation[i]
		latest, answered := live[alloc.Node]
		if answered && !alloc.Released {
			alloc.Usage = latest.Usage
			alloc.Samples = latest.Samples
		}
	}
	return &copied
}

func newNodeAlloc(alloc *job.NodeAlloc, elapsed time.Duration) NodeAlloc {
	var used usage.Combined
	used.Add(alloc.Usage)
	return NodeAlloc{
		Node:    alloc.Node,
		Tasks:   alloc.Tasks,
		CPUs:    len(alloc.CPUs),
		GPUs:    alloc.Amount().GPUs,
		Memory:  alloc.Memory,
		Usage:   newUsage(used, elapsed),
		Samples: newSamples(alloc.Samples),
	}
}

func newExtent(nodes []string, amount job.Amount) Extent {
	extent := Extent{
		NodeList: topology.Compress(nodes),
		Nodes:    amount.Nodes,
		Tasks:    amount.Tasks,
		CPUs:     amount.CPUs,
		GPUs:     amount.GPUs,
		Memory:   amount.Memory,

		GPUMemory: job.Bytes(amount.Others.Of(job.GPUMemory)),
		GPUShare:  fractionOfGPUs(amount),
	}
	for _, q := range amount.Others {
		if q.Resource != job.GPU && q.Resource != job.GPUMemory {
			extent.Resources = append(extent.Resources, q)
		}
	}
	return extent
}

// idleWarning is empty unless the job runs and has such a warning.
func idleWarning(j *job.Job, now time.Time) string {
	if j.IdleWarning == nil || j.State != job.Running {
		return ""
	}
	warning := *j.IdleWarning
	warning.At = min(max(warning.At, j.Elapsed(now)), warning.End) // It is worded as if given now.
	return warning.Sentence(j)
}
