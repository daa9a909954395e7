package users

// This file reads /etc/passwd and /etc/group, for when getent is missing or fails. In a static binary, those files
// are all that package os/user knows.

import (
	"errors"
	"io/fs"
	"os/user"
)

// readLocalAccounts leaves a key that has no entry out of its answer.
func readLocalAccounts(db Database, keys []string) (map[string]account, error) {
	read := readLocalUser
	if db == Group {
		read = readLocalGroup
	}
	found := map[string]account{}
	for _, key := range keys {
		local, err := read(key)
		if isNoEntry(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found[key] = local
	}
	return found, nil
}

func readLocalUser(key string) (account, error) {
	find := user.Lookup
	if isNumber(key) {
		find = user.LookupId
	}
	found, err := find(key)
	if err != nil {
		return account{}, err
	}
	// Package os/user does not tell the shell.
	return account{name: found.Username, id: found.Uid, home: found.HomeDir, shell: defaultShell}, nil
}

func readLocalGroup(key string) (account, error) {
	find := user.LookupGroup
	if isNumber(key) {
		find = user.LookupGroupId
	}
	found, err := find(key)
	if err != nil {
		return account{}, err
	}
	return account{name: found.Name, id: found.Gid}, nil
}

// isNoEntry reports whether an error of os/user means that the file lacks the key, or that there is no file.
func isNoEntry(err error) bool {
	return errors.As(err, new(user.UnknownUserError)) ||
		errors.As(err, new(user.UnknownUserIdError)) ||
		errors.As(err, new(user.UnknownGroupError)) ||
		errors.As(err, new(user.UnknownGroupIdError)) ||
		errors.Is(err, fs.ErrNotExist)
}
