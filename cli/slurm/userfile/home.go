package userfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"skerry/node/users"
)

// homeLookupTimeout bounds the wait for a directory service that does not answer.
const homeLookupTimeout = 10 * time.Second

// ExpandHome reads a leading "~" or "~user" as a shell does. No shell sees a directive, or what follows "--output=".
func ExpandHome(path string) (string, error) {
	home, rest, err := cutHome(path)
	return home + rest, err
}

// cutHome returns the directory that a path's leading "~" stands for, if it has one, and the rest of the path.
func cutHome(path string) (home, rest string, err error) {
	if !strings.HasPrefix(path, "~") {
		return "", path, nil
	}
	firstElement, _, _ := strings.Cut(path, "/")
	home, err = homeOf(strings.TrimPrefix(firstElement, "~"))
	if err != nil {
		const advice = "write the path in full, or put ./ before a name that starts with ~"
		return "", "", fmt.Errorf("cannot tell which home directory %.40q means (%w); %s", firstElement, err, advice)
	}
	return home, path[len(firstElement):], nil
}

// homeOf finds the home directory of the named user or, with no name, of the caller.
func homeOf(user string) (string, error) {
	if user == "" {
		if home := os.Getenv("HOME"); home != "" {
			return home, nil
		}
		user = strconv.Itoa(os.Getuid())
	}
	ctx, cancel := context.WithTimeout(context.Background(), homeLookupTimeout)
	defer cancel()
	passwd, err := LookUpPasswd(ctx, user)
	if err != nil {
		return "", err
	}
	if passwd.Home == "" {
		return "", errors.New("the account has none")
	}
	return passwd.Home, nil
}

// Passwd is what the passwd database says of a user.
type Passwd struct {
	Name  string
	Home  string
	Shell string
}

// LookUpPasswd finds a user by name or number. It asks getent, since a static binary cannot load NSS modules.
func LookUpPasswd(ctx context.Context, user string) (Passwd, error) {
	line, err := users.Getent(ctx, "passwd", user)
	if errors.Is(err, users.ErrNoEntry) {
		return Passwd{}, fmt.Errorf("getent does not know the user %.40q", user)
	}
	if err != nil {
		return Passwd{}, fmt.Errorf("`getent passwd` failed: %w", err)
	}
	// The fields are name:password:uid:gid:comment:home:shell.
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) < 7 {
		return Passwd{}, errors.New("`getent passwd` printed a line that is no entry")
	}
	return Passwd{Name: fields[0], Home: fields[5], Shell: fields[6]}, nil
}
