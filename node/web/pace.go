package web

import (
	"sync"
	"time"
)

const (
	// pacedPages is how many open pages the pauses allow for.
	pacedPages = 50
	maxPause   = time.Minute
)

// pacer tells open pages how long to pause before they refresh, so that together they keep this node and the leader
// busy for about a tenth of the time. It is safe for concurrent use.
type pacer struct {
	mu sync.Mutex
	// paidUntil is when the pages answered so far will have had their tenth.
	paidUntil time.Time
}

// pauseAfter counts a page that took so long to make. A cheap page gets a short pause, however dear the others are.
func (p *pacer) pauseAfter(now time.Time, cost time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	owed := min(max(0, p.paidUntil.Sub(now))+costFactor*cost, maxPause)
	p.paidUntil = now.Add(owed)
	return min(owed, pacedPages*costFactor*cost)
}
