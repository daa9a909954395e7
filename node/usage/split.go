package usage

// This file divides one run among months and among models of GPU, so that the parts add up to the run.

import (
	"cmp"
	"time"

	"skerry/job"
)

// unknownModel stands for the model of a card that has none on record, as with a job that began in format 1.
const unknownModel = "unknown"

// splitByMonth returns a line for each month in which a run has a part of the period. The run must lie in the period.
func splitByMonth(j *job.Job, period Period, zone *time.Location, now time.Time) []Line {
	run, _ := periodOfRun(j, now)
	inside := period.intersect(run)
	var lines []Line
	for start := inside.Start; len(lines) == 0 || start.Before(inside.End); {
		month := Period{Start: start, End: StartOfNextMonth(start.In(zone))}
		key := Key{Month: start.In(zone).Format("2006-01")}
		lines = append(lines, Line{Key: key, Total: Clip(j, period.intersect(month), now)})
		start = month.End
	}
	return lines
}

// StartOfNextMonth goes by the zone of t.
func StartOfNextMonth(t time.Time) time.Time {
	start := time.Date(t.Year(), t.Month()+1, 1, 0, 0, 0, 0, t.Location())
	if start.Month() == t.Month() { // The clocks skip that midnight, so the month begins when they change.
		_, start = start.ZoneBounds()
	}
	return start
}

// splitByGPUModel divides each line of a run among the models of its cards. CPU-hours and all the rest go with the
// GPU-hours, in proportion. A run without GPUs is left as it is.
func splitByGPUModel(lines []Line, allocation job.Allocation) []Line {
	partsByModel := map[string]int64{} // These are parts of a job.WholeGPU.
	var allParts int64
	for _, alloc := range allocation {
		for i := range alloc.GPUs {
			var card job.PoolAlloc
			if i < len(alloc.Pools) {
				card = alloc.Pools[i]
			}
			partsByModel[cmp.Or(card.Model, unknownModel)] += card.GPUParts()
			allParts += card.GPUParts()
		}
	}
	if allParts == 0 {
		return lines
	}
	var split []Line
	for _, line := range lines {
		for model, parts := range partsByModel {
			part := Line{Key: line.Key, Total: line.scaled(float64(parts) / float64(allParts))}
			part.Key.GPU = model
			part.GPUModels = model
			if model == unknownModel {
				part.GPUModels = ""
			}
			split = append(split, part)
		}
	}
	return split
}

// scaled returns the total with that fraction of all its hours.
func (t Total) scaled(fraction float64) Total {
	for _, hours := range []*float64{
		&t.NodeHours, &t.CPUHours, &t.GPUHours, &t.GiBHours,
		&t.EndedCPUHours, &t.EndedGiBHours, &t.UsedCPUHours, &t.PeakGiBHours,
		&t.WatchedGPUHours, &t.BusyGPUHours,
	} {
		*hours *= fraction
	}
	return t
}
