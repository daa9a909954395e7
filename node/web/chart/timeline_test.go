package chart

import (
	"testing"
	"time"
)

func TestADistantJobDoesNotShrinkTheOthers(t *testing.T) {
	now := time.Unix(1000, 0)
	running := Booking{Start: now, Limit: time.Hour}
	for name, distant := range map[string]Booking{
		"a begin time": {Start: now.AddDate(1, 0, 0), Limit: time.Hour, IsPlanned: true, IsDeferred: true},
		"a late start": {Start: now.AddDate(0, 1, 0), Limit: time.Hour, IsPlanned: true},
		"a long limit": {Start: now, Limit: 30 * day},
	} {
		bars := NewTimeline([]Booking{running, distant}, now).Bars
		if bars[0].Width < 50 || !bars[1].GoesOn || bars[1].IsBeyond != distant.IsPlanned {
			t.Errorf("with %s, the bars are %+v", name, bars)
		}
	}
}
