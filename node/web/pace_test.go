package web

import (
	"slices"
	"testing"
	"time"
)

func TestOpenPagesTakeAboutATenthOfTheTime(t *testing.T) {
	const (
		cost   = 50 * time.Millisecond
		length = 20 * time.Minute
	)
	var p pacer
	start := time.Unix(1000, 0)
	due := make([]time.Duration, pacedPages)
	var busy time.Duration
	for now := time.Duration(0); now < length; now = slices.Min(due) {
		busy += cost
		due[slices.Index(due, now)] += max(2*time.Second, p.pauseAfter(start.Add(now), cost))
	}
	if fraction := busy.Seconds() / length.Seconds(); fraction < 0.09 || fraction > 0.11 {
		t.Errorf("they take %.2f of the time", fraction)
	}
	if pause := p.pauseAfter(start.Add(length), time.Millisecond); pause > time.Second {
		t.Errorf("a cheap page must then pause for %v", pause)
	}
}
