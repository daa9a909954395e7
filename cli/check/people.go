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

// checkPeople finds mistyped users and groups, whose limits or rights would apply to nobody.
func (k *checker) checkPeople(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	look := func(database, noun, key string, names []string) {
		for _, name := range names {
			_, err := users.Getent(ctx, database, name)
			if errors.Is(err, users.ErrNoEntry) {
				k.warn("people", fmt.Sprintf("%s knows no %s %q, which %s names", k.name, noun, name, key), "correct the file, or add the "+noun)
			} else if err != nil && !errors.Is(err, exec.ErrNotFound) {
				what := fmt.Sprintf("the %s %q, which %s names, cannot be looked up: getent: %v", noun, name, key, err)
				k.warn("people", what, "mend this node's directory service, or submissions here may be refused")
			}
		}
	}
	policy := &k.file.Settings.Policy
	look("passwd", "user", "limits.users", slices.Sorted(maps.Keys(policy.UserLimits)))
	look("group", "group", "limits.groups", slices.Sorted(maps.Keys(policy.GroupLimits)))
	look("group", "group", "admins", k.file.Settings.Admins)
	for _, p := range policy.Partitions {
		look("group", "group", "partitions."+p.Name, p.Groups)
	}
}
