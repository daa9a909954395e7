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
	policy := &c.file.Settings.Policy
	userKeys := keysByName{}
	userKeys.add("limits.users", slices.Collect(maps.Keys(policy.UserLimits)))
	groupKeys := keysByName{}
	groupKeys.add("limits.groups", slices.Collect(maps.Keys(policy.GroupLimits)))
	groupKeys.add("admins", c.file.Settings.Admins)
	for _, partition := range policy.Partitions {
		key := "partitions." + partition.Name
		userKeys.add(key, partition.Users)
		userKeys.add(key+".limits.users", slices.Collect(maps.Keys(partition.UserLimits)))
		groupKeys.add(key, partition.Groups)
		groupKeys.add(key+".limits.groups", slices.Collect(maps.Keys(partition.GroupLimits)))
	}
	for _, account := range policy.Accounts {
		userKeys.add("accounts."+account.Name, account.Users)
		groupKeys.add("accounts."+account.Name, account.Groups)
	}
	c.lookUpNames(ctx, users.Passwd, userKeys)
	c.lookUpNames(ctx, users.Group, groupKeys)
}

// keysByName holds the keys of the file that name each user or group, so that a name is looked up only once.
type keysByName map[string][]string

func (keys keysByName) add(key string, names []string) {
	for _, name := range names {
		keys[name] = append(keys[name], key)
	}
}

// lookUpNames warns of each name that the database lacks, once for each key that has it.
func (c *checker) lookUpNames(ctx context.Context, db users.Database, keys keysByName) {
	names := slices.Sorted(maps.Keys(keys))
	lookUp := func(ctx context.Context, name string) error {
		_, err := users.Getent(ctx, string(db), name)
		return err
	}
	for i, err := range c.tryEach(ctx, "people", names, lookUp) {
		for _, key := range keys[names[i]] {
			c.judgeLookUp(db, key, names[i], err)
		}
	}
}

// judgeLookUp warns if the look-up of a name failed. The key is where the file has that name.
func (c *checker) judgeLookUp(db users.Database, key, name string, err error) {
	noun := "group"
	if db == users.Passwd {
		noun = "user"
	}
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
