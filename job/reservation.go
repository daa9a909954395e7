package job

import (
	"slices"
	"time"
)

// Reservation sets whole nodes aside for a period, for the jobs that name it with --reservation.
type Reservation struct {
	Name string `json:"name"`
	// If it repeats, Start and End are those of its present or next occurrence. The leader moves them on.
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	Repeat *Repeat   `json:"repeat,omitzero" format:"2"`
	Nodes  []string  `json:"nodes"`
	// These name who may use it. Any one list is enough.
	Users    []string `json:"users,omitzero"`
	Groups   []string `json:"groups,omitzero"`
	Accounts []string `json:"accounts,omitzero" format:"2"`
	// Maintenance is Slurm's flag MAINT.
	Maintenance bool `json:"maintenance,omitzero"`
}

// Admits reports whether a user's jobs in an account may run in the reservation.
func (r *Reservation) Admits(user User, account string) bool {
	return slices.Contains(r.Users, user.Name) || user.InAny(r.Groups) || slices.Contains(r.Accounts, account)
}

// AsOf returns the reservation with the times of its first occurrence that is not over at a moment.
// One that does not repeat comes back as it is.
func (r Reservation) AsOf(moment time.Time) Reservation {
	if r.Repeat != nil && !r.End.After(moment) {
		r.Start, r.End = r.Repeat.firstEndingAfter(moment)
	}
	return r
}

// FirstOverlap returns the start of this reservation's first occurrence that overlaps one of another's, from now on.
func (r Reservation) FirstOverlap(other Reservation, now time.Time) (start time.Time, found bool) {
	isOverAt := func(r *Reservation, moment time.Time) bool { return !r.End.IsZero() && !r.End.After(moment) }
	from := slices.MaxFunc([]time.Time{now, r.Start, other.Start}, time.Time.Compare)
	// After a year and a week, two that repeat have met on each day of the week and in each season of their clocks.
	last := from.AddDate(1, 0, 8)
	for from.Before(last) {
		r = r.AsOf(from)
		other = other.AsOf(from)
		if isOverAt(&r, from) || isOverAt(&other, from) {
			break
		}
		from = slices.MaxFunc([]time.Time{from, r.Start, other.Start}, time.Time.Compare)
		if !isOverAt(&r, from) && !isOverAt(&other, from) {
			return r.Start, true
		}
	}
	return time.Time{}, false
}
