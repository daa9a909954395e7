package usage

import (
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Total is what some runs were allocated and used within a period. The json names are those of `skerry usage --json`.
type Total struct {
	Runs int `json:"runs"`

	// These four count what was allocated.
	NodeHours float64 `json:"node_hours"`
	CPUHours  float64 `json:"cpu_hours"`
	GPUHours  float64 `json:"gpu_hours"`
	GiBHours  float64 `json:"gib_hours"`

	// What a run used is known only once it has ended, so these four count only such runs. The first two are what
	// those runs were allocated, and the others what they used.
	EndedCPUHours float64 `json:"ended_cpu_hours"`
	EndedGiBHours float64 `json:"ended_gib_hours"`
	UsedCPUHours  float64 `json:"used_cpu_hours"`
	PeakGiBHours  float64 `json:"peak_gib_hours"`

	// These are of the ended runs whose GPUs were read: the GPU-hours that they had, the part of those in which the
	// cards worked, and the most memory that any had on one card.
	WatchedGPUHours float64   `json:"watched_gpu_hours,omitzero"`
	BusyGPUHours    float64   `json:"busy_gpu_hours,omitzero"`
	PeakGPUMemory   job.Bytes `json:"peak_gpu_memory,omitzero"`
	// GPUModels names the models of all the runs' cards, in order and with a space between each two.
	GPUModels string `json:"gpu_models,omitzero"`
}

// Clip returns the part of one run that lies in the period. What the run used, and any time for which it was
// suspended, is taken to be spread evenly from its start to its end.
func Clip(j *job.Job, period Period, now time.Time) Total {
	run, started := periodOfRun(j, now)
	if !started || !run.Start.Before(period.End) || run.End.Before(period.Start) {
		return Total{}
	}
	efficiency := EfficiencyOf(j, now)
	fractionInside := ratio(float64(period.Overlap(run.Start, run.End)), float64(run.End.Sub(run.Start)))

	total := allocatedFor(j.Allocation.Total(), efficiency.Elapsed.Hours()*fractionInside)
	total.Runs = 1
	total.GPUModels = strings.Join(j.Allocation.GPUModels(), " ")
	if j.State.Ended() {
		total.EndedCPUHours = total.CPUHours
		total.EndedGiBHours = total.GiBHours
		total.UsedCPUHours = efficiency.CPUUsed.Seconds() / time.Hour.Seconds() * fractionInside
		total.PeakGiBHours = total.GiBHours * efficiency.Memory()
		total.addGPUUse(Of(j).GPU)
	}
	return total
}

func (t *Total) addGPUUse(used job.GPUUsage) {
	t.PeakGPUMemory = used.PeakMemory
	if load, known := used.Load(); known {
		t.WatchedGPUHours = t.GPUHours
		t.BusyGPUHours = t.GPUHours * load
	}
}

// allocatedFor returns the total of an amount that is allocated for so many hours.
func allocatedFor(amount job.Amount, hours float64) Total {
	return Total{
		NodeHours: hours * float64(amount.Nodes),
		CPUHours:  hours * float64(amount.CPUs),
		GPUHours:  hours * float64(amount.Of(job.GPU)) / job.WholeGPU,
		GiBHours:  hours * float64(amount.Memory) / float64(topology.GiB),
	}
}

// Plus adds two totals.
func (t Total) Plus(other Total) Total {
	return Total{
		Runs:          t.Runs + other.Runs,
		NodeHours:     t.NodeHours + other.NodeHours,
		CPUHours:      t.CPUHours + other.CPUHours,
		GPUHours:      t.GPUHours + other.GPUHours,
		GiBHours:      t.GiBHours + other.GiBHours,
		EndedCPUHours: t.EndedCPUHours + other.EndedCPUHours,
		EndedGiBHours: t.EndedGiBHours + other.EndedGiBHours,
		UsedCPUHours:  t.UsedCPUHours + other.UsedCPUHours,
		PeakGiBHours:  t.PeakGiBHours + other.PeakGiBHours,

		WatchedGPUHours: t.WatchedGPUHours + other.WatchedGPUHours,
		BusyGPUHours:    t.BusyGPUHours + other.BusyGPUHours,
		PeakGPUMemory:   max(t.PeakGPUMemory, other.PeakGPUMemory),
		GPUModels:       unionOfWords(t.GPUModels, other.GPUModels),
	}
}

func unionOfWords(a, b string) string {
	if a == b || b == "" {
		return a
	}
	words := strings.Fields(a + " " + b)
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

// GPULoad returns the mean load of the ended runs' GPUs, weighted by their GPU-hours.
func (t Total) GPULoad() float64 {
	return ratio(t.BusyGPUHours, t.WatchedGPUHours)
}

// CPUEfficiency returns the fraction of their allocated CPU time that the ended runs used.
func (t Total) CPUEfficiency() float64 {
	return ratio(t.UsedCPUHours, t.EndedCPUHours)
}

// MemoryEfficiency returns the peaks of the ended runs as a fraction of their allocated memory, weighted by time.
func (t Total) MemoryEfficiency() float64 {
	return ratio(t.PeakGiBHours, t.EndedGiBHours)
}
