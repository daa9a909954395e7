package report

import (
	"cmp"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/usage"
	"skerry/sched"
	"skerry/topology"
)

// Job is all that is known of one job. Sizes are in bytes and lengths of time in seconds.
type Job struct {
	ID        job.ID    `json:"id"`
	Label     string    `json:"label"` // As Slurm's commands print it: "7", "7_3" or "7_[4-9]".
	ArrayID   job.ID    `json:"array_id,omitzero"`
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Partition string    `json:"partition"`
	State     job.State `json:"state"`
	Restarts  int       `json:"restarts"`

	Submitted time.Time `json:"submitted"`
	Progress
	TimeLimit float64 `json:"time_limit_seconds,omitzero"`
	// Reason and ExpectedStart are those of a job that waits.
	Reason        job.Reason `json:"reason,omitzero"`
	ExpectedStart time.Time  `json:"expected_start,omitzero"`

	// Extent is what it was granted or, if it has not started, the least that it needs.
	Extent
	Usage      *Usage      `json:"usage,omitzero"`
	Efficiency *Efficiency `json:"efficiency,omitzero"`
	Advice     *Advice     `json:"advice,omitzero"`
	Shares     []Share     `json:"shares"`
	Steps      []Step      `json:"steps"`

	// [Public] drops these.
	Command    string `json:"command,omitzero"`
	SubmitLine string `json:"submit_line,omitzero"`
	WorkDir    string `json:"work_dir,omitzero"`
	Stdout     string `json:"stdout,omitzero"`
	Stderr     string `json:"stderr,omitzero"`
	// Unread lists the script's directives that were not read, each with its line and the reason.
	Unread []string `json:"unread_directives,omitzero"`
}

// Progress is when a job or step ran, and how it ended.
type Progress struct {
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Elapsed float64   `json:"elapsed_seconds"`
	Exit    *Exit     `json:"exit,omitzero"`
	Cause   *Cause    `json:"cause,omitzero"`
}

// Exit is how a process ended. At most one of the two is not zero.
type Exit struct {
	Code   int `json:"code"`
	Signal int `json:"signal"`
}

// Extent is where a job or step runs, and what it holds in all.
type Extent struct {
	NodeList string    `json:"node_list"`
	Nodes    int       `json:"nodes"`
	Tasks    int       `json:"tasks"`
	CPUs     int       `json:"cpus"`
	GPUs     int       `json:"gpus"`
	Memory   job.Bytes `json:"memory"`
}

// Usage sums CPU time over the nodes. Its peaks are those of the fullest node.
type Usage struct {
	UserCPU     float64   `json:"user_cpu_seconds"`
	SystemCPU   float64   `json:"system_cpu_seconds"`
	CPULoad     float64   `json:"cpu_load"` // How many CPUs were busy, on average.
	PeakMemory  job.Bytes `json:"peak_memory"`
	PeakVirtual job.Bytes `json:"peak_virtual"`
}

// Efficiency is the fractions of what a job held that it used.
type Efficiency struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
}

// Share is a job's part of one node. CPUs and Memory are the limits to plot its samples against.
type Share struct {
	Node    string    `json:"node"`
	Tasks   int       `json:"tasks"`
	CPUs    int       `json:"cpus"`
	GPUs    int       `json:"gpus"`
	Memory  job.Bytes `json:"memory"`
	Usage   *Usage    `json:"usage,omitzero"`
	Samples []Sample  `json:"samples"`
}

// Sample covers the time since the sample before it.
type Sample struct {
	At      float64   `json:"at_seconds"` // Since the job's start.
	Memory  job.Bytes `json:"memory"`     // The most in that time.
	CPULoad float64   `json:"cpu_load"`
}

// Step is one launch of tasks. That of an mpirun describes the user's program.
type Step struct {
	ID    string    `json:"id"` // "0", "batch" or "extern".
	Name  string    `json:"name"`
	State job.State `json:"state"`
	Progress
	Extent
	Usage   *Usage   `json:"usage,omitzero"`
	Command []string `json:"command,omitzero"` // [Public] drops it.
	// Busiest is the program with the most CPU time in a batch script, launchers and shells aside.
	Busiest string `json:"busiest,omitzero"`
	// Unverified marks the step of an mpirun whose own status is not known. Exit is then that of its helpers.
	Unverified bool `json:"unverified,omitzero"`
}

// NewJob reports on one record. Live is the answer of api.Stats for a job that runs, or nil.
// A job that was requeued gets its advice only from [Advise].
func NewJob(j *job.Job, now time.Time, live map[string]contract.LiveUsage) Job {
	j = withLive(j, live)
	r := Job{
		ID: j.ID, Label: j.Label(), Name: j.Request.Name, User: usage.ByUser(j), Partition: j.Partition, State: j.State, Restarts: j.Attempt,
		Submitted: j.Submitted, TimeLimit: j.TimeLimit.Seconds(), Reason: j.Wait.Reason, ExpectedStart: j.Wait.Start,
		Progress: Progress{Started: j.Started, Ended: j.Ended, Elapsed: j.Elapsed(now).Seconds(), Cause: causeOfJob(j)},
		Shares:   []Share{}, Steps: []Step{},
		Command: j.Request.Command, SubmitLine: j.Request.SubmitLine.Quoted(), WorkDir: j.Request.WorkDir,
		Unread: j.Request.Unread,
	}
	if j.Array != nil {
		r.ArrayID = j.Array.ID
	}
	if r.WorkDir != "" && !j.Array.Shared() {
		r.Stdout, r.Stderr = j.OutputPaths()
	}
	if len(j.Allocation) == 0 {
		r.Extent = extent(nil, sched.Need(j))
		return r
	}
	r.Extent = extent(j.Allocation.Nodes(), j.Allocation.Total())
	if j.State.Ended() {
		r.Exit = new(Exit(j.Exit))
	}
	r.Usage = measured(usage.Of(j), j.Elapsed(now))
	if r.Usage != nil {
		e := usage.EfficiencyOf(j, now)
		r.Efficiency, r.Advice = &Efficiency{CPU: e.CPU(), Memory: e.Memory()}, Advise([]*job.Job{j}, nil)
	}
	for _, s := range j.Allocation {
		var used usage.Combined
		used.Add(s.Usage)
		r.Shares = append(r.Shares, Share{
			Node: s.Node, Tasks: s.Tasks, CPUs: len(s.CPUs), GPUs: len(s.GPUs), Memory: s.Memory,
			Usage: measured(used, j.Elapsed(now)), Samples: series(s.Samples),
		})
	}
	for _, s := range j.Steps {
		r.Steps = append(r.Steps, newStep(j, s, now, live))
	}
	return r
}

// withLive is a copy of j whose shares hold what its nodes have measured so far.
func withLive(j *job.Job, live map[string]contract.LiveUsage) *job.Job {
	c := *j
	c.Allocation = list(j.Allocation)
	for i := range c.Allocation {
		share := &c.Allocation[i]
		if now, answered := live[share.Node]; answered && !share.Released {
			share.Usage = now.Usage
			share.Samples = now.Samples
		}
	}
	return &c
}

func newStep(j *job.Job, s *job.Step, now time.Time, live map[string]contract.LiveUsage) Step {
	elapsed := max(0, cmp.Or(s.Ended, now).Sub(s.Started))
	var used usage.Combined
	for _, share := range s.Allocs {
		if share.Result == nil {
			used.Add(live[share.Node].Steps[s.ID])
		} else {
			used.Add(share.Result.Usage)
		}
	}
	r := Step{
		ID: s.ID.String(), Name: cmp.Or(s.Name, s.ID.String()), State: s.State, Command: s.Command,
		Progress: Progress{Started: s.Started, Ended: s.Ended, Elapsed: elapsed.Seconds(), Cause: causeOfStep(j, s)},
		Extent:   extent(j.StepExtent(s)), Usage: measured(used, elapsed),
	}
	if s.State.Ended() {
		r.Exit, r.Unverified = new(Exit(s.Exit)), s.Launcher != nil && s.Launcher.Exit == nil
	}
	if s.ID == job.BatchStep && len(s.Allocs) > 0 && s.Allocs[0].Result != nil {
		r.Busiest = s.Allocs[0].Result.Busiest
	}
	return r
}

func extent(nodes []string, a job.Amount) Extent {
	return Extent{NodeList: topology.Compress(nodes), Nodes: a.Nodes, Tasks: a.Tasks, CPUs: a.CPUs, GPUs: a.GPUs, Memory: a.Memory}
}

// measured is nil when no node has reported, which is not the same as having used nothing.
func measured(u usage.Combined, elapsed time.Duration) *Usage {
	if u == (usage.Combined{}) {
		return nil
	}
	return &Usage{
		UserCPU: u.UserCPU.Seconds(), SystemCPU: u.SystemCPU.Seconds(), CPULoad: load(u.CPU(), elapsed),
		PeakMemory: u.PeakMemory, PeakVirtual: u.PeakVirtual,
	}
}

func load(cpu usage.CPUTime, elapsed time.Duration) float64 {
	if elapsed <= 0 {
		return 0
	}
	return max(0, cpu.Seconds()/elapsed.Seconds())
}

func series(samples []job.Sample) []Sample {
	points := make([]Sample, len(samples))
	var last job.Sample
	for i, s := range samples {
		points[i] = Sample{At: s.At.Seconds(), Memory: s.Memory, CPULoad: load(usage.Times(1, s.CPU-last.CPU), s.At-last.At)}
		last = s
	}
	return points
}
