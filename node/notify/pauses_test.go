package notify

import (
	"slices"
	"testing"
	"time"

	"skerry/node/state"
)

func TestPostsToOneURLKeepTheirOrderAndBackOff(t *testing.T) {
	now := time.Now()
	waiting := []*state.Notice{
		{Number: 1, Address: "a", At: now},
		{Number: 2, Address: "a", At: now},
		{Number: 3, Address: "b", At: now},
		{Number: 4, Address: "a", At: now.Add(time.Hour)},
	}
	p := newPauses(state.QueueID{Posts: true})
	p.failed(waiting[0], 0, now)
	if due, _ := p.next(waiting, now); due != waiting[2] {
		t.Errorf("%+v goes while the first URL pauses", due)
	}
	for _, c := range []struct{ retryAfter, want time.Duration }{
		{0, 4 * time.Second}, {time.Minute, time.Minute}, {0, 16 * time.Second}, {maxPostAge, maxPause},
	} {
		p.failed(waiting[0], c.retryAfter, now)
		if due, wait := p.next(waiting[:2], now); due != nil || wait != c.want {
			t.Errorf("got %+v and a wait of %s, want %s", due, wait, c.want)
		}
	}
	if due, _ := p.next(waiting[:2], now.Add(maxPause)); due != waiting[0] {
		t.Errorf("%+v goes after the pause", due)
	}
	early := p.expire(waiting[0], waiting, now.Add(time.Hour))
	late := p.expire(waiting[0], waiting, now.Add(maxPostAge))
	if len(early) > 0 || !slices.Equal(late, []uint64{1, 2}) {
		t.Errorf("%v are given up after an hour, and %v after a day", early, late)
	}
}
