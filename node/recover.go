package node

import (
	"io"

	"skerry/node/consensus"
	"skerry/node/replica"
)

// Found makes a data directory the first of a new cluster. It keeps the jobs of a cluster of one.
func Found(dir string) error { return consensus.Found(dir) }

// IsBackup reports whether a file begins as a backup does.
func IsBackup(file io.Reader) bool { return replica.IsBackup(file) }

// Recovery is what Recover did.
type Recovery = consensus.Recovery

// Recover makes a stopped node the only voter of its cluster, from its own state or, if that is not nil, from a backup.
func Recover(dir string, backup io.Reader) (Recovery, error) {
	if backup != nil {
		return replica.RecoverFrom(dir, backup)
	}
	return consensus.Recover(dir, nil)
}
