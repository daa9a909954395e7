package config

// This file has the limits on one config file. docs/bounds.md states them.

import "fmt"

const (
	// maxFileSize keeps a wrong path, such as that of a device, from filling the memory.
	maxFileSize = 1 << 20
	// maxKeys bounds the keys and tables, since the TOML library compares each with all that came before it.
	maxKeys = 20_000
	// maxKeyLength bounds a key together with the names of the tables around it, and so also how deep tables nest.
	maxKeyLength = 512
	// maxPartitions bounds the partitions, each of which the scheduler looks at in every pass.
	maxPartitions = 1000
	// maxAccounts bounds the accounts, for each of which the state keeps a year of sums.
	maxAccounts = 1000

	// The settings hold every host list written out in full, and must fit in one message to the leader.
	maxListedNames = 250_000
	maxListedBytes = 4 << 20
)

// checkFileSize returns an error that lacks its Path.
func checkFileSize(data []byte) *Error {
	if len(data) > maxFileSize {
		return &Error{Message: "it is over the limit of 1 MiB; host lists such as n[1-1000] keep a file short"}
	}
	return nil
}

// listTotal is the size of all the lists of names in a file, since a short host list can stand for very many.
type listTotal struct {
	names int
	bytes int
}

// add counts one more list, and refuses it if the total is then over a limit.
func (total *listTotal) add(names []string) error {
	total.names += len(names)
	for _, name := range names {
		total.bytes += len(name)
	}
	if total.names > maxListedNames || total.bytes > maxListedBytes {
		const format = "written out in full, the file's lists are over the limit of %d names or %d MiB; " +
			"leave out a list that names every node"
		return fmt.Errorf(format, maxListedNames, maxListedBytes>>20)
	}
	return nil
}
