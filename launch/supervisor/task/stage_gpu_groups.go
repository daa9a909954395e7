package task

// A job carries the ids of its user's groups from the node where it was submitted. But the groups that own GPUs, such
// as render, are made by each machine's packages, and their ids differ from node to node.

import (
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// joinGPUGroups adds this node's id of each group that owns a device of the step's GPUs, if the user is in that group.
func joinGPUGroups(l *Launch, template *Process) error {
	if template.User == nil {
		return nil
	}
	for _, device := range l.StepGrant.GPUDevices() {
		var stat unix.Stat_t
		if unix.Stat(device, &stat) != nil || stat.Gid == 0 || slices.Contains(template.User.Groups, stat.Gid) {
			continue
		}
		if isInLocalGroup(&l.Job.User, stat.Gid) {
			template.User.Groups = append(slices.Clip(template.User.Groups), stat.Gid)
		}
	}
	return nil
}

// isInLocalGroup reports whether the user was in a group of the same name where they submitted, or is in it here.
func isInLocalGroup(u *job.User, gid uint32) bool {
	id := strconv.FormatUint(uint64(gid), 10)
	group, err := user.LookupGroupId(id)
	if err != nil {
		return false
	}
	if slices.Contains(u.GroupNames, group.Name) {
		return true
	}
	account := user.User{Username: u.Name, Gid: strconv.FormatUint(uint64(u.GID), 10)}
	localGroups, _ := account.GroupIds() // A user who cannot be looked up is in none.
	return slices.Contains(localGroups, id)
}
