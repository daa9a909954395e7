package state

// Each node keeps the times in which it was out of service, for sreport.

import (
	"slices"
	"time"

	"skerry/node/schema"
)

// maxOutages bounds what is kept for each node. Past it the shortest is dropped, which changes a report least.
const maxOutages = 128

// noteOutages records when a node, as it is about to be stored, could take no work.
func (s *State) noteOutages(n *Node) {
	out := n.Down != nil || n.Lost != nil || n.Drain != nil
	switch {
	case out && n.OutSince.IsZero():
		n.OutSince = s.now
		if n.Lost != nil {
			n.OutSince = s.now.Add(-s.Settings.NodeTimeout)
		}
	case !out && !n.OutSince.IsZero():
		n.Outages = withOutage(n.Outages, schema.Outage{Start: n.OutSince, End: s.now})
		n.OutSince = time.Time{}
	}
	// With every node off there is no leader to notice, so each daemon says when it was not running.
	if stopped := n.Stopped; stopped.End.After(stopped.Start) {
		n.Outages = withOutage(n.Outages, stopped)
	}
	n.Stopped = schema.Outage{}
}

// OutagesUntil lists the node's outages, with one that goes on ended now.
func (n *Node) OutagesUntil(now time.Time) []schema.Outage {
	if n.OutSince.IsZero() {
		return n.Outages
	}
	return withOutage(n.Outages, schema.Outage{Start: n.OutSince, End: now})
}

// withOutage adds one to outages that are in order and apart, and joins it with those that it touches.
func withOutage(outages []schema.Outage, added schema.Outage) []schema.Outage {
	var all []schema.Outage
	for _, o := range outages {
		if o.End.Before(added.Start) || o.Start.After(added.End) {
			all = append(all, o)
			continue
		}
		if o.Start.Before(added.Start) {
			added.Start = o.Start
		}
		if o.End.After(added.End) {
			added.End = o.End
		}
	}
	all = append(all, added)
	slices.SortStableFunc(all, func(a, b schema.Outage) int { return a.Start.Compare(b.Start) })
	if len(all) <= maxOutages {
		return all
	}
	shortest := 0
	for i, o := range all {
		if o.End.Sub(o.Start) < all[shortest].End.Sub(all[shortest].Start) {
			shortest = i
		}
	}
	return slices.Delete(all, shortest, shortest+1)
}
