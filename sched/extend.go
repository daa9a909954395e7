package sched

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// CanExtend reports why a running job may not have a new time limit: it would
// run into a reservation, or delay a reserved start. A limit of zero is none.
func CanExtend(now time.Time, s Snapshot, id job.ID, newLimit time.Duration) error {
	at := findJob(s.Running, id)
	if at < 0 {
		return fmt.Errorf("job %d is not running", id)
	}
	j := s.Running[at]
	if orNever(newLimit) <= orNever(j.TimeLimit) {
		return nil
	}
	elapsed := j.Elapsed(now)
	fitting := func(end time.Duration) string {
		return timeText(max(j.TimeLimit, (elapsed + end).Truncate(time.Second)))
	}
	for _, share := range j.Allocation {
		n, known := s.Cluster.byName[share.Node]
		if !known {
			continue
		}
		for _, r := range s.Cluster.nodes[n].reservations {
			edge := r.Start.Sub(now)
			verb := "begins"
			if r.Name == j.Request.Reservation {
				edge = endOf(r, now)
				verb = "ends"
			}
			if orNever(newLimit)-elapsed > edge && endOf(r, now) > 0 {
				return fmt.Errorf("reservation %s %s on %s at %s, so the time limit can be at most %s", r.Name, verb, share.Node, momentText(now.Add(edge)), fitting(edge))
			}
		}
	}
	before := Pass(now, s).Waits
	longer := *j
	longer.TimeLimit = max(0, newLimit)
	s.Running = slices.Clone(s.Running)
	s.Running[at] = &longer
	for i, then := range Pass(now, s).Waits {
		if was := before[i]; was.Nodes != nil && (then.Start.IsZero() || then.Start.After(was.Start)) {
			return fmt.Errorf("that would delay job %s, which is to start at %s; the time limit can be at most %s",
				s.Pending[i].Label(), momentText(was.Start), fitting(was.Start.Sub(now)))
		}
	}
	return nil
}
