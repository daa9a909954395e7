package sched

// This file indexes the reservations, so that a look at a node costs little however many it has.

import (
	"slices"
	"sort"
	"time"

	"skerry/job"
)

// calendar is the reservations of one node. They may overlap.
type calendar struct {
	// all is in the order of their starts.
	all []*job.Reservation
	// lastToEnd has an element for each of those, which covers that one and all before it.
	lastToEnd []lastTwo
	// longestGap is the most time between any of them in which none holds the node.
	longestGap time.Duration
}

// lastTwo is the two reservations of a list that end last. Two are needed because a job's own does not count.
type lastTwo struct{ last, second *job.Reservation }

// add takes a reservation that starts no earlier than those before it.
func (c *calendar) add(r *job.Reservation) {
	var two lastTwo
	if count := len(c.all); count > 0 {
		if c.all[count-1] == r { // The reservation names the node twice.
			return
		}
		two = c.lastToEnd[count-1]
		if !two.last.End.IsZero() {
			c.longestGap = max(c.longestGap, r.Start.Sub(two.last.End))
		}
	}
	switch {
	case endsLater(r, two.last):
		two = lastTwo{last: r, second: two.last}
	case endsLater(r, two.second):
		two.second = r
	}
	c.all = append(c.all, r)
	c.lastToEnd = append(c.lastToEnd, two)
}

// last is the reservation that ends last. The calendar must not be empty.
func (c *calendar) last() *job.Reservation { return c.lastToEnd[len(c.all)-1].last }

// longestGapFrom is the longest that a job could have the node for. That is never, unless a reservation repeats.
func (c *calendar) longestGapFrom(now time.Time) time.Duration {
	if len(c.all) == 0 || !c.last().End.IsZero() {
		return never
	}
	const lateBy = time.Second // No pass comes at the very moment when a reservation ends.
	return max(c.longestGap-lateBy, c.all[0].Start.Sub(now))
}

// endsLater reports whether a reservation outlasts another, which may be nil.
func endsLater(r, other *job.Reservation) bool {
	if other == nil {
		return true
	}
	return !other.End.IsZero() && (r.End.IsZero() || r.End.After(other.End))
}

// firstDuring finds the earliest reservation other than own that overlaps a window, or returns nil.
func (c *calendar) firstDuring(now time.Time, w *window, own *job.Reservation) *job.Reservation {
	firstNotOver := sort.Search(len(c.all), func(i int) bool {
		r := c.lastToEnd[i].last
		if r == own {
			r = c.lastToEnd[i].second
		}
		return r != nil && w.from < timeUntilEnd(r, now)
	})
	if firstNotOver == len(c.all) || c.all[firstNotOver].Start.Sub(now) >= w.to {
		return nil
	}
	return c.all[firstNotOver]
}

// firstStartingAfter returns nil if no reservation starts as late as a moment.
func (c *calendar) firstStartingAfter(moment time.Time) *job.Reservation {
	at := sort.Search(len(c.all), func(i int) bool { return !c.all[i].Start.Before(moment) })
	if at == len(c.all) {
		return nil
	}
	return c.all[at]
}

func (c *Cluster) indexReservations(reservations []job.Reservation) {
	for _, r := range reservations {
		c.reservations = append(c.reservations, nextOccurrences(r)...)
	}
	slices.SortStableFunc(c.reservations, func(a, b job.Reservation) int { return a.Start.Compare(b.Start) })
	c.occurrences = make(map[string][]*job.Reservation, len(reservations))
	for i := range c.reservations {
		r := &c.reservations[i]
		c.occurrences[r.Name] = append(c.occurrences[r.Name], r)
		for _, name := range r.Nodes {
			if n, known := c.byName[name]; known {
				c.nodes[n].reservations.add(r)
			}
		}
	}
}

// repeatsKnownFor is how far ahead a reservation that repeats is written out.
const repeatsKnownFor = 5 * 7 * 24 * time.Hour

// nextOccurrences writes out a reservation. If it repeats, the last has no end and stands for all the rest, or a job
// that is too long for the gaps would seem to fit after it.
func nextOccurrences(first job.Reservation) []job.Reservation {
	all := []job.Reservation{first}
	if first.Repeat == nil {
		return all
	}
	for r := first; r.Start.Sub(first.Start) < repeatsKnownFor; {
		r = r.AsOf(r.End)
		all = append(all, r)
	}
	all[len(all)-1].End = time.Time{}
	return all
}

// reservation finds one by name, as of now. It returns nil if there is none or it is over.
func (c *Cluster) reservation(name string, now time.Time) *job.Reservation {
	for _, r := range c.occurrences[name] {
		if timeUntilEnd(r, now) > 0 {
			return r
		}
	}
	return nil
}
