package job

import "slices"

// User is who owns a job or makes a call. The daemon fills it in from the socket.
type User struct {
	UID        uint32   `json:"uid,omitzero"`
	GID        uint32   `json:"gid,omitzero"`
	Name       string   `json:"name,omitzero"`
	Group      string   `json:"group,omitzero"`
	Groups     []uint32 `json:"groups,omitzero"`
	GroupNames []string `json:"group_names,omitzero"` // The primary group's too.
	Home       string   `json:"home,omitzero"`
	Shell      string   `json:"shell,omitzero"`
}

// Process names a user's process, such as the srun that a step belongs to.
type Process struct {
	Node    string `json:"node"`
	PID     int    `json:"pid"`
	Started uint64 `json:"started"` // Clock ticks after boot, which tell a reused pid apart.
}

// InAny reports whether the user belongs to one of the named groups.
func (u User) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(g string) bool { return slices.Contains(u.GroupNames, g) })
}
