package raftlog

import (
	"os"

	"github.com/hashicorp/raft"
)

// Salvage visits the entries of a closed log that follow the index after, up to the first that is damaged or
// missing, and returns the last index. Damage in earlier entries does not stop it, and it changes nothing.
func Salvage(dir string, after uint64, visit func(*raft.Log) error) (last uint64, err error) {
	paths, err := segmentPaths(dir)
	if err != nil {
		return 0, err
	}
	last = after
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		for offset := 0; offset < len(data); {
			entry, size, ok := readRecord(data[offset:])
			if ok && entry.Index == last+1 {
				if err := visit(&entry); err != nil {
					return 0, err
				}
				last++
			}
			if !validHeader(data[offset:]) {
				size = alignment
			}
			offset += size
		}
	}
	return last, nil
}
