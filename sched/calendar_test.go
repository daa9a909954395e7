package sched

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"skerry/job"
)

func TestACalendarFindsWhatAScanFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hours := func(least int) time.Duration {
			return time.Duration(rapid.IntRange(least, 12).Draw(t, "hours")) * time.Hour
		}
		reservations := make([]job.Reservation, rapid.IntRange(0, 8).Draw(t, "count"))
		for i := range reservations {
			r := job.Reservation{Name: fmt.Sprint(i), Start: epoch.Add(hours(-4)), Nodes: []string{"n1", "n1"}}
			if length := hours(0); length > 0 {
				r.End = r.Start.Add(length)
			}
			reservations[i] = r
		}
		c := NewCluster([]Node{{Name: "n1"}}, Policy{}, reservations)
		own := c.reservation("0", time.Time{})
		w := &window{from: hours(0)}
		w.to = w.from + hours(1)

		var want *job.Reservation
		for i := range slices.Backward(c.reservations) {
			if r := &c.reservations[i]; r != own && r.Start.Sub(epoch) < w.to && w.from < timeUntilEnd(r, epoch) {
				want = r
			}
		}
		if got := c.nodes[0].reservations.firstDuring(epoch, w, own); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// reservedWorld has four nodes, and reservations of an hour each on the days from tomorrow, for as many nodes side by
// side as width says. Its waiting jobs need all the nodes for two days, so they must wait out every reservation.
func reservedWorld(reservations, width, jobs int) *world {
	const day = 24 * time.Hour
	w := newWorld()
	for i := range 4 {
		w.nodes = append(w.nodes, Node{Name: fmt.Sprint("n", i), Hardware: hardware(8, 1, 1, 0, "")})
	}
	for i := range reservations {
		start := w.now.Add(time.Duration(1+i/width) * day)
		w.reservations = append(w.reservations, job.Reservation{
			Name:  fmt.Sprint("r", i),
			Start: start,
			End:   start.Add(time.Hour),
			Nodes: []string{w.nodes[i%width].Name},
		})
	}
	for range jobs {
		request := job.Request{TimeLimit: 2 * day, SharedShape: &job.Shape{MinNodes: 4, MaxNodes: 4}}
		must(w.submit(job.Job{User: userNamed("ann"), Request: request}))
	}
	return w
}

func TestAJobIsToldOfTheEarliestReservationInItsWay(t *testing.T) {
	w := reservedWorld(2, 1, 1)
	w.reservations[1].Start = w.reservations[0].End
	w.reservations[0].Maintenance = true
	slices.Reverse(w.reservations)
	wait := Explain(w.now, w.snapshot(), w.lastID).Wait
	if wait.Reason != Maintenance || !wait.Start.Equal(w.reservations[0].End) {
		t.Errorf("it waits for %q until %v", wait.Reason, wait.Start)
	}
}

func BenchmarkReservations(b *testing.B) {
	for _, width := range []int{1, 4} {
		for _, count := range []int{100, 1000} {
			w := reservedWorld(count, width, 20)
			s := w.snapshot()
			wanted := job.Reservation{Name: "new", Start: w.now, End: w.now.Add(time.Hour)}
			run := func(name string, call func()) {
				b.Run(fmt.Sprintf("%s/width=%d/count=%d", name, width, count), func(b *testing.B) {
					for b.Loop() {
						call()
					}
				})
			}
			run("NewCluster", func() { w.snapshot() })
			run("Pass", func() { Pass(w.now, s) })
			run("Estimates", func() { Estimates(w.now, s) })
			run("Explain", func() { Explain(w.now, s, w.lastID) })
			run("Admit", func() { _, _, _ = Admit(w.now, s, w.pending[0]) })
			run("PlaceReservation", func() { must(PlaceReservation(w.now, s, wanted, 2, "", false)) })
		}
	}
}
