package node

import (
	"cmp"
	"context"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"skerry/job"
)

const (
	// Names are remembered briefly, since a directory server can take longer than the whole submission.
	rememberNames = time.Minute
	// A miss may be only a directory server's hiccup.
	rememberMisses = 2 * time.Second
	maxNames       = 10_000
	lookupTimeout  = 10 * time.Second
)

// directory finds the names of users and groups, also of those known only through NSS.
type directory struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	made   time.Time
	fields func() []string
	missed atomic.Bool
}

func (d *directory) user(c credentials) job.User {
	u := job.User{UID: c.Uid, GID: c.Gid, Groups: c.groups, Name: strconv.Itoa(int(c.Uid)), Home: "/", Shell: "/bin/sh"}
	if fields := d.lookup("passwd", c.Uid); len(fields) >= 7 {
		u.Name, u.Home, u.Shell = fields[0], fields[5], fields[6]
	}
	for _, gid := range append([]uint32{c.Gid}, c.groups...) {
		name := strconv.Itoa(int(gid))
		if fields := d.lookup("group", gid); len(fields) > 0 {
			name = fields[0]
		}
		if !slices.Contains(u.GroupNames, name) {
			u.GroupNames = append(u.GroupNames, name)
		}
	}
	u.Group = u.GroupNames[0]
	return u
}

// lookup returns the fields of a line of the passwd or group database. A slow one holds up only those who need it.
func (d *directory) lookup(database string, id uint32) []string {
	number := strconv.Itoa(int(id))
	d.mu.Lock()
	e := d.entries[database+number]
	if e == nil || time.Since(e.made) > rememberNames || e.missed.Load() && time.Since(e.made) > rememberMisses {
		if d.entries == nil || len(d.entries) >= maxNames {
			d.entries = map[string]*entry{}
		}
		e = &entry{made: time.Now(), fields: sync.OnceValue(func() []string { return query(database, number) })}
		d.entries[database+number] = e
	}
	d.mu.Unlock()
	fields := e.fields()
	e.missed.Store(fields == nil)
	return fields
}

// query asks getent for a number or a name, since a static binary cannot load NSS modules. A bare container has only the files.
func query(database, id string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	if line, err := exec.CommandContext(ctx, "getent", "--", database, id).Output(); err == nil {
		return strings.Split(strings.TrimSpace(string(line)), ":")
	}
	if database == "group" {
		byID, _ := user.LookupGroupId(id) // A failure gives nil.
		byName, _ := user.LookupGroup(id)
		if g := cmp.Or(byID, byName); g != nil {
			return []string{g.Name}
		}
		return nil
	}
	byID, _ := user.LookupId(id)
	byName, _ := user.Lookup(id)
	if u := cmp.Or(byID, byName); u != nil {
		return []string{u.Username, "", u.Uid, u.Gid, u.Name, u.HomeDir, "/bin/sh"}
	}
	return nil
}
