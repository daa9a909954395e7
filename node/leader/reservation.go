package leader

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
)

const (
	maxReservations = 1000
	// maxRepeating is lower, since the scheduler looks at five weeks of each.
	maxRepeating = 100
)

// reserve creates, replaces or deletes a reservation, and replies with its name.
func (c *Core) reserve(now time.Time, call *activeCall, change *api.ReservationChange) {
	if !call.requireAdmin("change reservations") {
		return
	}
	if err := checkTimes(change.Reservation.Start, change.Reservation.End); err != nil {
		call.fail(err)
		return
	}
	onSuccess := func(answer state.Answer) { call.reply(answer.Name) }
	c.inTurn(now, always(exclusive), func(now time.Time) {
		if c.answerIfRepeated(now, call, onSuccess) {
			return
		}
		r, err := c.checkReservation(now, change)
		if err != nil {
			call.fail(invalid("%v", err))
			return
		}
		reserved := &state.Reservation{Reservation: r, Delete: change.Delete}
		propose := func(now time.Time) { c.proposeFor(now, call, state.Entry{Reserved: reserved}, onSuccess) }
		if change.Delete {
			propose(now)
			return
		}
		snapshot := sched.Snapshot{Cluster: c.cluster(), Running: c.state.Booked()}
		c.keepTurn(call, func() func(time.Time) {
			count := change.NodeCount
			nodes, err := sched.PlaceReservation(now, snapshot, r, count, change.Partition, change.IgnoreJobs)
			if err != nil {
				return func(time.Time) { call.fail(invalid("%v", err)) }
			}
			reserved.Nodes = nodes
			return propose
		})
	})
}

// checkReservation checks all of a change but its nodes, and returns its reservation with a name.
func (c *Core) checkReservation(now time.Time, change *api.ReservationChange) (job.Reservation, error) {
	r := change.Reservation
	if r.Name == "" {
		r.Name = c.nameReservation(r)
	}
	if err := c.checkAccountsAndRepeat(&r); err != nil {
		return r, err
	}
	r = r.AsOf(now)
	exists := c.hasReservation(r.Name)
	mustExist := change.Replace || change.Delete
	switch {
	case mustExist && !exists:
		return r, fmt.Errorf("there is no reservation %.40q; `scontrol show reservations` lists them", r.Name)
	case !mustExist && exists:
		return r, fmt.Errorf("the reservation %.40q exists; change it with `scontrol update`", r.Name)
	case change.Delete:
		return r, c.checkNoJobWaitsFor(r.Name)
	case !r.End.After(r.Start) || !r.End.After(now):
		return r, errors.New("the reservation must end after its start, and in the future")
	case !exists && len(c.state.Reservations) >= maxReservations || len(r.Name) > job.MaxText:
		return r, fmt.Errorf("a cluster holds at most %d reservations, with names of up to %d bytes",
			maxReservations, job.MaxText)
	}
	return r, nil
}

func (c *Core) checkAccountsAndRepeat(r *job.Reservation) error {
	for _, account := range r.Accounts {
		if err := c.state.Settings.Policy.CheckAccount(account); err != nil {
			return fmt.Errorf("%w; correct Accounts, or use Users or Groups", err)
		}
	}
	if r.Repeat == nil {
		return nil
	}
	others := 0
	for _, other := range c.state.Reservations {
		if other.Repeat != nil && other.Name != r.Name {
			others++
		}
	}
	if others >= maxRepeating {
		return fmt.Errorf("a cluster holds at most %d reservations that repeat; delete one first", maxRepeating)
	}
	return r.Repeat.Check()
}

func (c *Core) hasReservation(name string) bool {
	return slices.ContainsFunc(c.state.Reservations, func(r job.Reservation) bool { return r.Name == name })
}

// nameReservation makes a free name, such as "ann_1", from the first of those whom the reservation is for.
func (c *Core) nameReservation(r job.Reservation) string {
	prefix := slices.Concat(r.Users, r.Groups, r.Accounts, []string{"maint"})[0]
	taken := make(map[string]bool, len(c.state.Reservations))
	for _, other := range c.state.Reservations {
		taken[other.Name] = true
	}
	for i := 1; ; i++ {
		if name := fmt.Sprintf("%s_%d", prefix, i); !taken[name] {
			return name
		}
	}
}

func (c *Core) checkNoJobWaitsFor(reservation string) error {
	for _, j := range c.state.Pending() {
		if j.Request.Reservation == reservation {
			return fmt.Errorf("job %s is waiting for the reservation; "+
				"cancel it, or clear its Reservation with `scontrol update`", j.Label())
		}
	}
	return nil
}

// dropEndedReservations also moves those that repeat on to their next times. It takes an exclusive turn,
// since an extension may be on its way.
func (c *Core) dropEndedReservations(now time.Time) {
	if !slices.ContainsFunc(c.state.Reservations, func(r job.Reservation) bool { return now.After(r.End) }) {
		return
	}
	c.inTurn(now, always(exclusive), func(now time.Time) {
		for _, r := range c.state.Reservations {
			if !now.After(r.End) {
				continue
			}
			change := &state.Reservation{Reservation: job.Reservation{Name: r.Name}, Delete: true}
			if r.Repeat != nil {
				change = &state.Reservation{Reservation: r.AsOf(now)}
			}
			c.propose(now, state.Entry{Reserved: change}, nil)
		}
	})
}
