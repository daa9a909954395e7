package api

import "skerry/node/schema"

// Count returns the cluster's counters. Any user may call it.
const Count Call[None, Counts] = "count"

// Counts is the reply to [Count].
type Counts struct {
	Totals `json:"totals"`
	// WaitingNotices counts the mails and posts that have yet to be sent.
	WaitingNotices int `json:"waiting_notices,omitzero"`
}

// These are stored too, and so are declared in package schema.
type (
	Totals          = schema.Totals
	PartitionTotals = schema.PartitionTotals
)

// WaitBounds returns the upper bounds of PartitionTotals.Waits, in seconds.
func WaitBounds() []int64 { return schema.WaitBounds[:] }
