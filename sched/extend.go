package sched

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// CanExtend says why a running job may not have a new time limit: it would run into a reservation, or delay a planned
// start. It returns nil if the job may. A limit of zero is none.
func CanExtend(now time.Time, s Snapshot, id job.ID, newLimit time.Duration) error {
	at := findJob(s.Running, id)
	if at < 0 {
		return fmt.Errorf("job %d is not running", id)
	}
	j := s.Running[at]
	if orNever(newLimit) <= orNever(j.TimeLimit) {
		return nil
	}
	if err := s.Cluster.checkReservationsAhead(now, j, newLimit); err != nil {
		return err
	}
	before := Pass(now, s).Waits
	longer := *j
	longer.TimeLimit = max(0, newLimit)
	s.Running = slices.Clone(s.Running)
	s.Running[at] = &longer
	for i, after := range Pass(now, s).Waits.All() {
		planned := before.At(i).Start
		if before.At(i).Nodes != nil && (after.Start.IsZero() || after.Start.After(planned)) {
			return fmt.Errorf("that would delay job %s, which is to start at %s; the time limit can be at most %s",
				s.Pending[i].Label(), momentText(planned), longestLimitText(now, j, planned.Sub(now)))
		}
	}
	return nil
}

// checkReservationsAhead refuses a time limit that lasts into another's reservation, or past the end of the job's own.
func (c *Cluster) checkReservationsAhead(now time.Time, j *job.Job, newLimit time.Duration) error {
	newEnd := orNever(newLimit) - j.Elapsed(now)
	for _, name := range j.Allocation.Nodes() {
		node, known := c.byName[name]
		if !known {
			continue
		}
		for _, r := range c.nodes[node].reservations.all {
			edge := r.Start.Sub(now)
			verb := "begins"
			if r.Name == j.Request.Reservation {
				edge = timeUntilEnd(r, now)
				verb = "ends"
			}
			if newEnd > edge && timeUntilEnd(r, now) > 0 {
				return fmt.Errorf("reservation %s %s on %s at %s, so the time limit can be at most %s",
					r.Name, verb, name, momentText(now.Add(edge)), longestLimitText(now, j, edge))
			}
		}
	}
	return nil
}

// longestLimitText is the time limit with which a running job ends at some moment, but no less than it has.
func longestLimitText(now time.Time, j *job.Job, end time.Duration) string {
	return timeText(max(j.TimeLimit, (j.Elapsed(now) + end).Truncate(time.Second)))
}
