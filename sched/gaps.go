package sched

// A reservation that repeats leaves only gaps on its nodes. A job that is longer than all of those is not refused,
// since an admin may change the reservation, but its owner is told.

import (
	"fmt"
	"time"

	"skerry/job"
)

// noGapText says that a job is too long for the gaps wherever it could run. If it is not, the text is empty.
func (t *timeline) noGapText(demands []*demand) string {
	var repeating *job.Reservation
	var longest time.Duration
	for _, d := range demands {
		if d.reservation != nil {
			return ""
		}
		least := d.shortest
		if d.cutAfter > 0 {
			least = min(least, d.cutAfter)
		}
		hasGap := func(node int) bool { return t.nodes[node].reservations.longestGapFrom(t.now) >= least }
		inGaps := *d
		inGaps.eligible = filter(d.eligible, hasGap)
		if len(inGaps.eligible) == len(d.eligible) || t.fits(&inGaps, emptyClusterWindow()) {
			return ""
		}
		for _, at := range t.place(d, emptyClusterWindow()) {
			calendar := &t.nodes[at.node].reservations
			if gap := calendar.longestGapFrom(t.now); gap < least && gap >= longest {
				longest = gap
				repeating = calendar.last()
			}
		}
	}
	if repeating == nil {
		return ""
	}
	remedy := "ask an admin"
	if longest >= time.Minute {
		remedy = "give a --time of at most " + timeText(longest.Truncate(time.Minute))
	}
	return fmt.Sprintf("the job is too long for the gaps that reservation %s leaves, so it waits for as long as that "+
		"repeats; %s", repeating.Name, remedy)
}

// Notice is what to tell the owner of a new job about reservations that may end it early, or never let it start.
// For most jobs it is empty.
func Notice(now time.Time, c *Cluster, j *job.Job) string {
	if len(c.reservations) == 0 {
		return ""
	}
	t := &timeline{Cluster: c, now: now}
	demands, _ := c.demandsOf(now, j)
	if text := t.noGapText(demands); text != "" || len(demands) == 0 {
		return text
	}
	return t.cutText(demands[0])
}
