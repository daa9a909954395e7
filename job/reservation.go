package job

import (
	"slices"
	"time"
)

// Reservation books whole nodes for a period.
type Reservation struct {
	Name        string    `json:"name"`
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`
	Nodes       []string  `json:"nodes"`
	Users       []string  `json:"users,omitzero"`
	Groups      []string  `json:"groups,omitzero"`
	Maintenance bool      `json:"maintenance,omitzero"`
}

// Admits reports whether a user's jobs may run in it.
func (r *Reservation) Admits(u User) bool {
	return slices.Contains(r.Users, u.Name) || u.InAny(r.Groups)
}
