package state

// This file counts what has happened, for the metrics. The counts are replicated, so they are the same under every
// leader. Nothing else in the state depends on them. What sdiag prints is counted apart, by each leader for its term.

import (
	"maps"
	"time"

	"skerry/job"
	"skerry/node/schema"
)

// formerPartitions is the name under which the jobs of partitions that are gone are counted.
const formerPartitions = ""

// Totals returns a copy, which never changes.
func (s *State) Totals() schema.Totals {
	totals := s.totals
	totals.Partitions = maps.Clone(totals.Partitions)
	for name, partition := range totals.Partitions {
		partition.Ended = maps.Clone(partition.Ended)
		totals.Partitions[name] = partition
	}
	return totals
}

// keepTotalsOfPartitions follows new settings. It drops the totals of a partition with it, which bounds them.
func (s *State) keepTotalsOfPartitions() {
	if s.Format < 2 {
		return
	}
	old := s.totals.Partitions
	s.totals.Partitions = map[string]schema.PartitionTotals{formerPartitions: old[formerPartitions]}
	for i := range s.Settings.Policy.Partitions {
		name := s.Settings.Policy.Partitions[i].Name
		s.totals.Partitions[name] = old[name]
	}
}

// count takes a change to a job. Old is nil for a new record, such as one that has just left an array's shared one.
func (s *State) count(old, j *job.Job) {
	hasEnded := j.State.Ended() && (old == nil || !old.State.Ended())
	hasBegun := j.State == job.Running && j.Attempt == 0 && (old == nil || old.State == job.Pending)
	if s.totals.Partitions == nil || !hasEnded && !hasBegun {
		return
	}
	name := j.Partition
	if _, exists := s.totals.Partitions[name]; !exists {
		name = formerPartitions
	}
	totals := s.totals.Partitions[name]
	if hasEnded {
		countEnd(&totals, j, s.now)
	} else {
		countWait(&totals, j)
	}
	s.totals.Partitions[name] = totals
}

func countEnd(totals *schema.PartitionTotals, j *job.Job, now time.Time) {
	if totals.Ended == nil {
		totals.Ended = map[job.State]uint64{}
	}
	totals.Ended[j.State] += uint64(j.Elements())
	millis := uint64(j.Elapsed(now).Milliseconds())
	allocated := j.Allocation.Total()
	totals.CPUMillis += millis * uint64(allocated.CPUs)
	totals.GPUMillis += millis*uint64(allocated.GPUs) + millis*uint64(allocated.Others.Of(job.GPU))/job.WholeGPU
}

// countWait counts from a job's submission, or from its --begin.
func countWait(totals *schema.PartitionTotals, j *job.Job) {
	wait := max(0, min(j.Started.Sub(j.Submitted), j.Started.Sub(j.Request.Begin)))
	bucket := 0
	for bucket < len(schema.WaitBounds) && wait > time.Duration(schema.WaitBounds[bucket])*time.Second {
		bucket++
	}
	totals.Waits[bucket]++
	totals.WaitMillis += uint64(wait.Milliseconds())
}
