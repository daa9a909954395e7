package users

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

const lookupTimeout = 10 * time.Second

// Database is one of the system's lists of names.
type Database string

// The databases, as getent calls them.
const (
	Passwd Database = "passwd"
	Group  Database = "group"
)

// record is a user or a group. Its name is empty if there is no such entry.
type record struct {
	name, id    string
	home, shell string
}

// ErrNoEntry is Getent's error when the database lacks at least one of the keys.
var ErrNoEntry = errors.New("no such entry")

// Getent runs getent, since a static binary cannot load NSS modules, and returns the lines that it printed.
// It remembers nothing, and only ctx bounds it. The keys are names or numbers.
//
// With [ErrNoEntry], the lines of the keys that were found are still returned. Any other error is as os/exec
// gave it: [exec.ErrNotFound] on a machine without getent, for instance.
func Getent(ctx context.Context, database string, keys ...string) (string, error) {
	const exitNoEntry = 2
	args := append([]string{"--", database}, keys...)
	cmd := exec.CommandContext(ctx, "getent", args...)
	cmd.WaitDelay = time.Second // A child of an NSS module may keep the pipe open after getent has ended.
	output, err := cmd.Output()
	switch {
	case cmd.ProcessState == nil:
		return "", err
	case cmd.ProcessState.Success():
		return string(output), nil
	case cmd.ProcessState.ExitCode() == exitNoEntry:
		return string(output), ErrNoEntry
	}
	return "", err
}

// getent asks for names or numbers in one call. A key that has no entry is left out of the answer.
func getent(db Database, keys []string) (map[string]record, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	output, err := Getent(ctx, string(db), keys...)
	switch {
	case errors.Is(err, exec.ErrNotFound): // A bare container has only the files.
		return readFiles(db, keys)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`getent %s` took over %s", db, lookupTimeout)
	case err != nil && !errors.Is(err, ErrNoEntry):
		return nil, fmt.Errorf("`getent %s` failed (%w)", db, err)
	}
	found := map[string]record{}
	for line := range strings.Lines(output) {
		r, ok := parseRecord(db, line)
		if !ok {
			return nil, fmt.Errorf("`getent %s` printed a line that is no entry", db)
		}
		found[r.name], found[r.id] = r, r
		if len(keys) == 1 { // A directory server may spell the name otherwise.
			found[keys[0]] = r
		}
	}
	return found, nil
}

// parseRecord copies what it keeps, since a group's line lists all its members.
func parseRecord(db Database, line string) (record, bool) {
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) < 3 || db == Passwd && len(fields) < 7 {
		return record{}, false
	}
	r := record{name: strings.Clone(fields[0]), id: strings.Clone(fields[2])}
	if db == Passwd {
		r.home = strings.Clone(fields[5])
		r.shell = strings.Clone(fields[6])
	}
	return r, true
}

// readFiles is getent for /etc/passwd and /etc/group alone.
func readFiles(db Database, keys []string) (map[string]record, error) {
	found := map[string]record{}
	for _, key := range keys {
		r, err := readFile(db, key)
		if err == nil {
			found[key] = r
		} else if !isUnknown(err) {
			return nil, err
		}
	}
	return found, nil
}

func readFile(db Database, key string) (record, error) {
	findUser := user.Lookup
	findGroup := user.LookupGroup
	if isNumber(key) {
		findUser = user.LookupId
		findGroup = user.LookupGroupId
	}
	if db == Group {
		g, err := findGroup(key)
		if err != nil {
			return record{}, err
		}
		return record{name: g.Name, id: g.Gid}, nil
	}
	u, err := findUser(key)
	if err != nil {
		return record{}, err
	}
	return record{name: u.Username, id: u.Uid, home: u.HomeDir, shell: defaultShell}, nil
}

func isUnknown(err error) bool {
	return errors.As(err, new(user.UnknownUserError)) || errors.As(err, new(user.UnknownUserIdError)) ||
		errors.As(err, new(user.UnknownGroupError)) || errors.As(err, new(user.UnknownGroupIdError)) ||
		errors.Is(err, fs.ErrNotExist)
}

func isNumber(key string) bool {
	_, err := strconv.ParseUint(key, 10, 32)
	return err == nil
}
