package sched

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// CanExtendAll is [CanExtend] for the new limits of many running jobs at once. It takes two passes however many they
// are, and so does not tell which of them would delay another job.
func CanExtendAll(now time.Time, s Snapshot, newLimits map[job.ID]time.Duration) error {
	extended := s
	extended.Running = slices.Clone(s.Running)
	for i, j := range s.Running {
		limit, changes := newLimits[j.ID]
		if !changes {
			continue
		}
		if err := CanExtend(now, Snapshot{Cluster: s.Cluster, Running: s.Running[i : i+1]}, j.ID, limit); err != nil {
			return fmt.Errorf("for job %s, %w", j.Label(), err)
		}
		longer := *j
		longer.TimeLimit = max(0, limit)
		extended.Running[i] = &longer
	}
	before := Pass(now, s).Waits
	for i, after := range Pass(now, extended).Waits.All() {
		planned := before.At(i).Start
		if before.At(i).Nodes != nil && (after.Start.IsZero() || after.Start.After(planned)) {
			return fmt.Errorf("that would delay job %s, which is to start at %s; extend fewer at a time, or by less",
				s.Pending[i].Label(), momentText(planned))
		}
	}
	return nil
}
