// Package users finds the names of users and groups, also of those known only through NSS.
//
// Limits and rights go by name, so a look-up that fails is never taken for "no such entry". The last good
// answer stands in for it, and without one it is an error.
//
// [Directory] is what the daemon asks. It caches the answers (cache.go) of the program getent (getent.go), and falls
// back on /etc/passwd and /etc/group (files.go).
package users

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"skerry/job"
)

// defaultShell is the shell of a user whose entry names none.
const defaultShell = "/bin/sh"

// Directory looks up users and groups. A slow look-up holds up only the callers who need that one.
// It is safe for concurrent use, and its zero value is ready for use.
type Directory struct {
	cache cache
}

// Describe adds all that a job keeps of its owner to a user who has only ids. It names every group, since
// a later reload may put a limit on any of them. An id that has no entry is its own name.
func (d *Directory) Describe(user job.User) (job.User, error) {
	uid := formatID(user.UID)
	accounts, err := d.cache.lookup(Passwd, []string{uid})
	if err != nil {
		return user, fmt.Errorf("user %s cannot be looked up: %w", uid, err)
	}
	user.Name = cmp.Or(accounts[uid].name, uid)
	user.Home = cmp.Or(accounts[uid].home, "/")
	user.Shell = cmp.Or(accounts[uid].shell, defaultShell)

	gids := groupIDs(user)
	groups, err := d.cache.lookup(Group, gids)
	if err != nil {
		return user, fmt.Errorf("the groups of %s cannot be looked up: %w", user.Name, err)
	}
	user.GroupNames = nil
	for _, gid := range gids {
		user.GroupNames = append(user.GroupNames, cmp.Or(groups[gid].name, gid))
	}
	user.Group = user.GroupNames[0]
	return user, nil
}

// CheckLimited refuses a described user who might escape a limit because one of their ids has no name.
//
// While its server is away, NSS may say that there is no such entry instead of failing. It then says the same of the
// names that have limits, and that is how this function tells an outage from an id that really has no name.
func (d *Directory) CheckLimited(user job.User, limitedUsers, limitedGroups []string) error {
	userIsNameless := isNumber(user.Name)
	hasNamelessGroup := slices.ContainsFunc(user.GroupNames, isNumber)
	if !userIsNameless && !hasNamelessGroup {
		return nil
	}
	unknown := d.unknownNames(Group, limitedGroups)
	if userIsNameless {
		unknown = append(unknown, d.unknownNames(Passwd, limitedUsers)...)
	} else if len(unknown) < len(limitedGroups) {
		return nil // Some groups can be looked up, and many sites have a few without a name.
	}
	if len(unknown) == 0 {
		return nil
	}
	const mayBeLimited = "user %s has an id without a name, and %s has a limit and cannot be looked up either"
	return fmt.Errorf(mayBeLimited, user.Name, unknown[0])
}

// unknownNames returns those of the names that have no entry, or cannot be looked up.
func (d *Directory) unknownNames(db Database, names []string) []string {
	var unknown []string
	for _, key := range names {
		if name, err := d.Name(db, key); err != nil || name == "" {
			unknown = append(unknown, key)
		}
	}
	return unknown
}

// Among returns those of the named groups that the user is in. It looks up no other group.
// With an error, it still returns the groups that it had found.
func (d *Directory) Among(user job.User, groupNames []string) ([]string, error) {
	gids := groupIDs(user)
	var among []string
	for _, name := range groupNames {
		groups, err := d.cache.lookup(Group, []string{name})
		if err != nil {
			return among, fmt.Errorf("the group %s cannot be looked up: %w", name, err)
		}
		gid := cmp.Or(groups[name].id, name) // A group without an entry may be given by its number.
		if slices.Contains(gids, gid) {
			among = append(among, name)
		}
	}
	return among, nil
}

// Name spells a name or a number as jobs carry it. A number that has no entry stays as it is, also with an error.
// For a name that has no entry, the result is empty.
func (d *Directory) Name(db Database, key string) (string, error) {
	found, err := d.cache.lookup(db, []string{key})
	name := found[key].name
	if name == "" && isNumber(key) {
		return key, err
	}
	return name, err
}

// Find returns the name and the uid of the user who has this name or number.
func (d *Directory) Find(key string) (user job.User, found bool, err error) {
	accounts, err := d.cache.lookup(Passwd, []string{key})
	if err != nil || accounts[key].name == "" {
		return job.User{}, false, err
	}
	uid, err := strconv.ParseUint(accounts[key].id, 10, 32)
	return job.User{Name: accounts[key].name, UID: uint32(uid)}, err == nil, err
}

// groupIDs lists a user's groups, with the primary group first.
func groupIDs(user job.User) []string {
	gids := []string{formatID(user.GID)}
	for _, gid := range user.Groups {
		if gid != user.GID {
			gids = append(gids, formatID(gid))
		}
	}
	return gids
}

func formatID(id uint32) string { return strconv.FormatUint(uint64(id), 10) }

func isNumber(key string) bool {
	_, err := strconv.ParseUint(key, 10, 32)
	return err == nil
}
