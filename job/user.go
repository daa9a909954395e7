package job

import "slices"

// User is who a job belongs to, or who makes a call. The caller's daemon fills it in from the credentials of the
// socket, so a command cannot claim to be someone else.
type User struct {
	UID  uint32 `json:"uid,omitzero"`
	GID  uint32 `json:"gid,omitzero"`
	Name string `json:"name,omitzero"`
	// Group is the name of the primary group, GID.
	Group string `json:"group,omitzero"`
	// Groups has the ids of the supplementary groups.
	Groups []uint32 `json:"groups,omitzero"`
	// GroupNames names the user's groups, including the primary one.
	GroupNames []string `json:"group_names,omitzero"`
	Home       string   `json:"home,omitzero"`
	Shell      string   `json:"shell,omitzero"`
}

// InAny reports whether the user belongs to one of the named groups.
func (u User) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(u.GroupNames, group) })
}

// Process identifies a user's process, such as the srun that a step belongs to.
type Process struct {
	Node string `json:"node"`
	PID  int    `json:"pid"`
	// Started is in clock ticks after boot. It tells the process from a later one that got the same PID.
	Started uint64 `json:"started"`
}
