package job

import (
	"slices"
	"time"
)

// Reservation sets whole nodes aside for a period, for the jobs that name it with --reservation.
type Reservation struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Nodes []string  `json:"nodes"`
	// Users and Groups name who may use it. Either list is enough.
	Users  []string `json:"users,omitzero"`
	Groups []string `json:"groups,omitzero"`
	// Maintenance is Slurm's flag MAINT.
	Maintenance bool `json:"maintenance,omitzero"`
}

// Admits reports whether a user's jobs may run in the reservation.
func (r *Reservation) Admits(user User) bool {
	return slices.Contains(r.Users, user.Name) || user.InAny(r.Groups)
}
