package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"skerry/node/users"
)

// checkUsersAndGroups finds mistyped users and groups in the file, whose limits or rights would apply to nobody.
func (c *checker) checkUsersAndGroups(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	policy := &c.file.Settings.Policy
	c.lookUpNames(ctx, users.Passwd, "limits.users", slices.Sorted(maps.Keys(policy.UserLimits)))
	c.lookUpNames(ctx, users.Group, "limits.groups", slices.Sorted(maps.Keys(policy.GroupLimits)))
	c.lookUpNames(ctx, users.Group, "admins", c.file.Settings.Admins)
	for _, partition := range policy.Partitions {
		c.lookUpNames(ctx, users.Group, "partitions."+partition.Name, partition.Groups)
	}
}

// lookUpNames warns of each name that the database lacks. The key is where the file has these names.
func (c *checker) lookUpNames(ctx context.Context, db users.Database, key string, names []string) {
	noun := "group"
	if db == users.Passwd {
		noun = "user"
	}
	for _, name := range names {
		_, err := users.Getent(ctx, string(db), name)
		switch {
		case errors.Is(err, exec.ErrNotFound):
			return // A machine without getent has no directory service, and is not checked.
		case errors.Is(err, users.ErrNoEntry):
			what := fmt.Sprintf("%s knows no %s %q, which %s names", c.nodeName, noun, name, key)
			c.warn("people", what, "correct the file, or add the "+noun)
		case err != nil:
			what := fmt.Sprintf("the %s %q, which %s names, cannot be looked up: getent: %v", noun, name, key, err)
			c.warn("people", what, "mend this node's directory service, or submissions here may be refused")
		}
	}
}
