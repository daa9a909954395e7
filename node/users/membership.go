package users

// This file finds the groups of a user who has no process to take them from.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"skerry/job"
)

// WithGroups gives a user the ids of the groups that they would get by logging in now. It remembers nothing.
func WithGroups(user job.User) (job.User, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "id", "-G")
	if int(user.UID) != os.Geteuid() { // The daemon's own user may have no entry, and can only run jobs as it is.
		cmd.Args = append(cmd.Args, "--", user.Name)
	}
	cmd.WaitDelay = time.Second // A child of an NSS module may keep the pipe open after id has ended.
	output, err := cmd.Output()
	if err != nil {
		return user, fmt.Errorf("the groups of %s cannot be looked up: `id -G` failed (%w)", user.Name, err)
	}
	var gids []uint32
	for field := range strings.FieldsSeq(string(output)) {
		gid, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return user, fmt.Errorf("`id -G %s` printed %.40q, which is no group's id", user.Name, field)
		}
		gids = append(gids, uint32(gid))
	}
	if len(gids) == 0 {
		return user, fmt.Errorf("`id -G %s` printed no group", user.Name)
	}
	user.GID = gids[0]
	user.Groups = gids
	return user, nil
}
