package snapshots

// The library syncs a snapshot only at its end. The disk then has all of it to write at once, and the log's next sync
// waits behind that, which holds up every call. So a snapshot is synced as it is written.

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

const (
	// syncEvery takes 20 ms on a spinning disk.
	syncEvery = 2 << 20
	// contentFile is the library's name for the file that a sink writes.
	contentFile = "state.bin"
)

// Paced returns a sink of this store that never has more than syncEvery bytes waiting for the disk.
func (s *Store) Paced(sink raft.SnapshotSink) raft.SnapshotSink {
	path := filepath.Join(s.dir, sink.ID()+unfinishedSuffix, contentFile)
	return &pacedSink{SnapshotSink: sink, sync: func() error { return syncFile(path) }}
}

type pacedSink struct {
	raft.SnapshotSink
	sync     func() error
	unsynced int
}

func (p *pacedSink) Write(data []byte) (written int, err error) {
	for err == nil && written < len(data) {
		var n int
		n, err = p.SnapshotSink.Write(data[written:min(len(data), written+syncEvery-p.unsynced)])
		written += n
		p.unsynced += n
		if err == nil && p.unsynced == syncEvery {
			p.unsynced = 0
			err = p.sync()
		}
	}
	return written, err
}

// syncFile opens the file anew, since the library keeps its descriptor to itself.
func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
