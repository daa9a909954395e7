package state

// This file counts what has happened, for the metrics. The counts are replicated, so they are the same under every
// leader. Nothing else in the state depends on them.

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
	counters := s.counters
	counters.Partitions = maps.Clone(counters.Partitions)
	for name, partition := range counters.Partitions {
		partition.Ended = maps.Clone(partition.Ended)
		counters.Partitions[name] = partition
	}
	return counters
}

// keepCountersOfPartitions follows new settings. It drops the counters of a partition with it, which bounds them.
func (s *State) keepCountersOfPartitions() {
	if s.Format < 2 {
		return
	}
	old := s.counters.Partitions
	s.counters.Partitions = map[string]schema.PartitionTotals{formerPartitions: old[formerPartitions]}
	for i := range s.Settings.Policy.Partitions {
		name := s.Settings.Policy.Partitions[i].Name
		s.counters.Partitions[name] = old[name]
	}
}

// count takes a change to a job. Old is nil for a new record, such as one that has just left an array's shared one.
func (s *State) count(old, j *job.Job) {
	hasEnded := j.State.Ended() && (old == nil || !old.State.Ended())
	hasBegun := j.State == job.Running && j.Attempt == 0 && (old == nil || old.State == job.Pending)
	if s.counters.Partitions == nil || !hasEnded && !hasBegun {
		return
	}
	name := j.Partition
	if _, exists := s.counters.Partitions[name]; !exists {
		name = formerPartitions
	}
	counters := s.counters.Partitions[name]
	if hasEnded {
		countEnd(&counters, j, s.now)
	} else {
		countWait(&counters, j)
	}
	s.counters.Partitions[name] = counters
}

func countEnd(counters *schema.PartitionTotals, j *job.Job, now time.Time) {
	if counters.Ended == nil {
		counters.Ended = map[job.State]uint64{}
	}
	counters.Ended[j.State] += uint64(j.Elements())
	millis := uint64(j.Elapsed(now).Milliseconds())
	allocated := j.Allocation.Total()
	counters.CPUMillis += millis * uint64(allocated.CPUs)
	counters.GPUMillis += millis*uint64(allocated.GPUs) + millis*uint64(allocated.Others.Of(job.GPU))/job.WholeGPU
}

// countWait counts from a job's submission, or from its --begin.
func countWait(counters *schema.PartitionTotals, j *job.Job) {
	wait := max(0, min(j.Started.Sub(j.Submitted), j.Started.Sub(j.Request.Begin)))
	bucket := 0
	for bucket < len(schema.WaitBounds) && wait > time.Duration(schema.WaitBounds[bucket])*time.Second {
		bucket++
	}
	counters.Waits[bucket]++
	counters.WaitMillis += uint64(wait.Milliseconds())
}
