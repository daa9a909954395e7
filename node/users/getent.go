package users

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// lookupTimeout bounds how long a call of the daemon waits for a directory server.
const lookupTimeout = 10 * time.Second

// Database is one of the system's lists of names.
type Database string

// The databases, as getent calls them.
const (
	Passwd Database = "passwd"
	Group  Database = "group"
)

// account is a user or a group. Its name is empty if the database has no such entry.
type account struct {
	name string
	id   string
	// Only a user has a home and a shell.
	home  string
	shell string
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

// getentAccounts asks for names or numbers in one call. A key that has no entry is left out of the answer.
func getentAccounts(db Database, keys []string) (map[string]account, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	output, err := Getent(ctx, string(db), keys...)
	switch {
	case errors.Is(err, exec.ErrNotFound): // A bare container has only the files.
		return readLocalAccounts(db, keys)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`getent %s` took over %s", db, lookupTimeout)
	case err != nil && !errors.Is(err, ErrNoEntry):
		return nil, fmt.Errorf("`getent %s` failed (%w)", db, err)
	}
	// A line does not say which key it answers, so each account is filed under both its name and its id.
	found := map[string]account{}
	for line := range strings.Lines(output) {
		parsed, ok := parseAccount(db, line)
		if !ok {
			return nil, fmt.Errorf("`getent %s` printed a line that is no entry", db)
		}
		found[parsed.name] = parsed
		found[parsed.id] = parsed
		if len(keys) == 1 {
			found[keys[0]] = parsed // A directory server may spell the name otherwise.
		}
	}
	return found, nil
}

// parseAccount reads a line in the form of /etc/passwd or /etc/group. It copies the fields that it keeps, since the
// cache would otherwise keep the whole line, and a group's line lists all its members.
func parseAccount(db Database, line string) (parsed account, ok bool) {
	const (
		nameField  = 0
		idField    = 2
		homeField  = 5
		shellField = 6
	)
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) <= idField {
		return account{}, false
	}
	parsed = account{name: strings.Clone(fields[nameField]), id: strings.Clone(fields[idField])}
	if db == Group {
		return parsed, true
	}
	if len(fields) <= shellField {
		return account{}, false
	}
	parsed.home = strings.Clone(fields[homeField])
	parsed.shell = strings.Clone(fields[shellField])
	return parsed, true
}
