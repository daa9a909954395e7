package leader

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
)

const maxReservations = 1000

func (l *Core) reserve(now time.Time, c *call, change *api.ReservationChange) {
	if !c.needAdmin("change reservations") {
		return
	}
	if err := checkTimes(change.Reservation.Start, change.Reservation.End); err != nil {
		c.fail(err)
		return
	}
	l.inTurn(now, always(exclusive), func(now time.Time) { l.decideReservation(now, c, change) })
}

func (l *Core) decideReservation(now time.Time, c *call, change *api.ReservationChange) {
	r := change.Reservation
	done := func(a state.Answer) { c.reply(a.Name) }
	if l.repeated(now, c, done) {
		return
	}
	exists := func(name string) bool {
		return slices.ContainsFunc(l.state.Reservations, func(r job.Reservation) bool { return r.Name == name })
	}
	for i := 1; r.Name == ""; i++ {
		if name := fmt.Sprintf("%s_%d", slices.Concat(r.Users, r.Groups, []string{"maint"})[0], i); !exists(name) {
			r.Name = name
		}
	}
	var err error
	switch changes := change.Replace || change.Delete; {
	case changes && !exists(r.Name):
		err = fmt.Errorf("there is no reservation %.40q; `scontrol show reservations` lists them", r.Name)
	case !changes && exists(r.Name):
		err = fmt.Errorf("the reservation %.40q exists; change it with `scontrol update`", r.Name)
	case change.Delete:
		if i := slices.IndexFunc(l.state.Pending(), func(j *job.Job) bool { return j.Request.Reservation == r.Name }); i >= 0 {
			err = fmt.Errorf("job %s is waiting for the reservation; cancel it, or clear its Reservation with `scontrol update`", l.state.Pending()[i].Label())
		}
	case !r.End.After(r.Start) || !r.End.After(now):
		err = fmt.Errorf("the reservation must end after its start, and in the future")
	case len(l.state.Reservations) >= maxReservations || len(r.Name) > job.MaxText:
		err = fmt.Errorf("a cluster holds at most %d reservations, with names of up to %d bytes", maxReservations, job.MaxText)
	default:
		r.Nodes, err = sched.PlaceReservation(now, l.snapshot(), r, change.NodeCount, change.Partition, change.IgnoreJobs)
	}
	if err != nil {
		c.fail(invalid("%v", err))
		return
	}
	l.carryOut(now, c, state.Entry{Reserved: &state.Reservation{Reservation: r, Delete: change.Delete}}, done)
}

// dropEndedReservations takes a turn, since an extension may be on its way.
func (l *Core) dropEndedReservations(now time.Time) {
	if !slices.ContainsFunc(l.state.Reservations, func(r job.Reservation) bool { return now.After(r.End) }) {
		return
	}
	l.inTurn(now, always(exclusive), func(now time.Time) {
		for _, r := range l.state.Reservations {
			if now.After(r.End) {
				ended := &state.Reservation{Reservation: job.Reservation{Name: r.Name}, Delete: true}
				l.commit(now, state.Entry{Reserved: ended}, nil)
			}
		}
	})
}
