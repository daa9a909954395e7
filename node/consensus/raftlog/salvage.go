package raftlog

import (
	"os"

	"github.com/hashicorp/raft"
)

// Salvage reads what it can of a closed log that may be damaged, and changes nothing. It visits the entries that follow
// afterIndex, up to the first that is damaged or missing, and returns the last index. Damage in earlier entries does
// not stop it.
func Salvage(dir string, afterIndex uint64, visit func(*raft.Log) error) (lastIndex uint64, err error) {
	paths, err := segmentPaths(dir)
	if err != nil {
		return 0, err
	}
	lastIndex = afterIndex
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		for offset := 0; offset < len(data); {
			if !startsWithHeader(data[offset:]) {
				offset += recordAlignment // The next record may start at any aligned offset.
				continue
			}
			entry, size, ok := readRecord(data[offset:])
			offset += size
			if !ok || entry.Index != lastIndex+1 {
				continue
			}
			if err := visit(&entry); err != nil {
				return 0, err
			}
			lastIndex++
		}
	}
	return lastIndex, nil
}
