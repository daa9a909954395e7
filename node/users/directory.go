// Package users finds the names of users and groups, also of those known only through NSS.
//
// Limits and rights go by name, so a look-up that fails is never taken for "no such entry". The last good
// answer stands in for it, and without one it is an error.
package users

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"skerry/job"
)

const (
	// Names are remembered, since a directory server can take longer than the whole submission.
	rememberNames = time.Minute
	// A miss may be only a directory server's hiccup.
	rememberMisses = 2 * time.Second
	// maxEntries keeps the cache to some megabytes. Past it, arbitrary entries make room.
	maxEntries   = 50_000
	defaultShell = "/bin/sh"
)

// Directory caches look-ups. A slow one holds up only those who need it. The zero value is ready for use.
type Directory struct {
	asking singleflight.Group

	mu      sync.Mutex
	entries map[query]entry
}

type query struct {
	db  Database
	key string
}

type entry struct {
	record
	expires time.Time
}

// Describe adds all that a job keeps of its owner to a user who has only ids. It names every group, since
// a later reload may put a limit on any of them. An id that has no entry is its own name.
func (d *Directory) Describe(u job.User) (job.User, error) {
	uid := number(u.UID)
	accounts, err := d.lookup(Passwd, []string{uid})
	if err != nil {
		return u, fmt.Errorf("user %s cannot be looked up: %w", uid, err)
	}
	account := accounts[uid]
	u.Name = cmp.Or(account.name, uid)
	u.Home = cmp.Or(account.home, "/")
	u.Shell = cmp.Or(account.shell, defaultShell)

	gids := groupIDs(u)
	groups, err := d.lookup(Group, gids)
	if err != nil {
		return u, fmt.Errorf("the groups of %s cannot be looked up: %w", u.Name, err)
	}
	u.GroupNames = nil
	for _, gid := range gids {
		u.GroupNames = append(u.GroupNames, cmp.Or(groups[gid].name, gid))
	}
	u.Group = u.GroupNames[0]
	return u, nil
}

// CheckLimited refuses a described user whose ids without a name may belong to names that have limits.
// While its server is away, NSS may say that there is no such entry, and then it says so of those names too.
func (d *Directory) CheckLimited(u job.User, limitedUsers, limitedGroups []string) error {
	if !isNumber(u.Name) && !slices.ContainsFunc(u.GroupNames, isNumber) {
		return nil
	}
	unknown := d.unknown(Group, limitedGroups)
	if isNumber(u.Name) {
		unknown = append(unknown, d.unknown(Passwd, limitedUsers)...)
	} else if len(unknown) < len(limitedGroups) {
		return nil // Groups can be looked up, and many sites have a few without a name.
	}
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("user %s has an id without a name, and %s has a limit and cannot be looked up either", u.Name, unknown[0])
}

func (d *Directory) unknown(db Database, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(key string) bool {
		name, err := d.Name(db, key)
		return err == nil && name != ""
	})
}

// Among returns those of the named groups that the user is in. It looks up no other group.
func (d *Directory) Among(u job.User, names []string) ([]string, error) {
	gids := groupIDs(u)
	var among []string
	for _, name := range names {
		groups, err := d.lookup(Group, []string{name})
		if err != nil {
			return among, fmt.Errorf("the group %s cannot be looked up: %w", name, err)
		}
		if slices.Contains(gids, cmp.Or(groups[name].id, name)) {
			among = append(among, name)
		}
	}
	return among, nil
}

// Name spells a name or a number as jobs carry it. It is empty for a name that has no entry.
func (d *Directory) Name(db Database, key string) (string, error) {
	found, err := d.lookup(db, []string{key})
	if found[key].name == "" && isNumber(key) {
		return key, err
	}
	return found[key].name, err
}

func number(id uint32) string { return strconv.FormatUint(uint64(id), 10) }

// groupIDs starts with the primary group.
func groupIDs(u job.User) []string {
	gids := []string{number(u.GID)}
	for _, gid := range u.Groups {
		if gid != u.GID {
			gids = append(gids, number(gid))
		}
	}
	return gids
}

func (d *Directory) lookup(db Database, keys []string) (map[string]record, error) {
	known, stale := d.recall(db, keys)
	if len(stale) == 0 {
		return known, nil
	}
	fresh, err, _ := d.asking.Do(string(db)+" "+strings.Join(stale, " "), func() (any, error) {
		return d.refresh(db, stale)
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(known, fresh.(map[string]record))
	return known, nil
}

// recall returns the last answers, and the keys that are due to be asked for again.
func (d *Directory) recall(db Database, keys []string) (known map[string]record, stale []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known = map[string]record{}
	now := time.Now()
	for _, key := range keys {
		e, found := d.entries[query{db, key}]
		if found {
			known[key] = e.record
		}
		if now.After(e.expires) {
			stale = append(stale, key)
		}
	}
	return known, stale
}

func (d *Directory) refresh(db Database, keys []string) (map[string]record, error) {
	last, _ := d.recall(db, keys)
	found, failure := getent(db, keys)
	if failure != nil {
		found, _ = readFiles(db, keys) // Local accounts need no server. For the others, the first failure stands.
	}
	answers := map[string]record{}
	for _, key := range keys {
		r := found[key]
		// While its server is away, NSS may also say that an id has no entry. So an id keeps its name.
		if last[key].name != "" && (failure != nil || r.name == "" && isNumber(key)) {
			r = last[key]
		}
		if r.name == "" && failure != nil {
			return nil, failure
		}
		answers[key] = r
	}
	d.remember(db, answers)
	return answers, nil
}

func (d *Directory) remember(db Database, answers map[string]record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[query]entry{}
	}
	for q := range d.entries {
		if len(d.entries)+len(answers) <= maxEntries {
			break
		}
		delete(d.entries, q)
	}
	for key, r := range answers {
		keep := rememberNames
		if r.name == "" {
			keep = rememberMisses
		}
		d.entries[query{db, key}] = entry{r, time.Now().Add(keep)}
	}
}
