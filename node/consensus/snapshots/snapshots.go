// Package snapshots is raft's own store of snapshots in files, with the checks that it lacks.
//
// The library keeps each snapshot in a directory, as state.bin and meta.json. It has a checksum of the first but none
// of the second, which lists the voters. It also never syncs the directory that names the two. This package adds a
// third file with that checksum, and the sync.
package snapshots

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/internal/checksum"
	"skerry/internal/durable"
	"skerry/node/consensus/raftlog"
)

const (
	// retained is one, since the log does not reach back to an older snapshot.
	retained = 1
	// unfinishedSuffix is what the library adds to the name of a snapshot's directory until the snapshot is whole.
	unfinishedSuffix = ".tmp"
	// checksumFile holds the checksum of the metadata. The snapshots of the first release have none.
	checksumFile = "meta.crc"
)

// Store is a raft.SnapshotStore.
type Store struct {
	*raft.FileSnapshotStore
	dir string
}

// Open opens or creates the store in a replica's directory. It removes the unfinished snapshots that a crash has left,
// which the library never does.
func Open(replicaDir string, log hclog.Logger) (*Store, error) {
	library, err := raft.NewFileSnapshotStoreWithLogger(replicaDir, retained, log)
	if err != nil {
		return nil, err
	}
	s := &Store{FileSnapshotStore: library, dir: filepath.Join(replicaDir, "snapshots")}
	present, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	for _, file := range present {
		if !strings.HasSuffix(file.Name(), unfinishedSuffix) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(s.dir, file.Name())); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Create is the library's, but also writes the checksum of the metadata.
func (s *Store) Create(
	version raft.SnapshotVersion,
	index, term uint64,
	configuration raft.Configuration,
	configurationIndex uint64,
	transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, err
	}
	sum := metaChecksum(raft.SnapshotMeta{
		Version:            version,
		Index:              index,
		Term:               term,
		Configuration:      configuration,
		ConfigurationIndex: configurationIndex,
	})
	if err := writeChecksum(filepath.Join(s.dir, sink.ID()+unfinishedSuffix), sum); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

// metaChecksum returns the content of checksumFile. It covers what is known when a snapshot is begun.
func metaChecksum(meta raft.SnapshotMeta) []byte {
	text := fmt.Appendln(nil, meta.Version, meta.Index, meta.Term, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		text = fmt.Appendln(text, int(server.Suffrage), server.ID, server.Address)
	}
	return fmt.Appendf(nil, "%08x\n", checksum.IEEE.Sum(text))
}

// writeChecksum also makes the names of the library's two files safe, since those exist by now.
func writeChecksum(dir string, sum []byte) error {
	file, err := os.OpenFile(filepath.Join(dir, checksumFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(sum)
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return durable.SyncDir(dir)
}

// Replaced reports whether a newer snapshot has taken the place of the one with that id.
func (s *Store) Replaced(id string) bool {
	list, _ := s.List() // With an error, no newer one is known.
	return len(list) > 0 && list[0].ID != id
}

// Verify reads all of the latest snapshot, and returns its metadata, which is empty if there is no snapshot.
// The error for a damaged one is [raftlog.ErrDamaged].
func (s *Store) Verify() (raft.SnapshotMeta, error) {
	list, err := s.List()
	if err != nil {
		return raft.SnapshotMeta{}, err
	}
	if len(list) > 0 {
		return *list[0], s.verifyOne(*list[0])
	}
	// List leaves out a snapshot whose metadata cannot be read.
	present, err := os.ReadDir(s.dir)
	if err == nil && len(present) > 0 {
		err = s.damaged("its description cannot be read")
	}
	return raft.SnapshotMeta{}, err
}

func (s *Store) verifyOne(meta raft.SnapshotMeta) error {
	_, content, err := s.Open(meta.ID) // This checks the content against its checksum.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EMFILE) {
		return err // These say nothing about the snapshot.
	}
	if err != nil {
		return s.damaged(err.Error())
	}
	size, err := io.Copy(io.Discard, content)
	if err := errors.Join(err, content.Close()); err != nil {
		return err
	}

	storedSum, err := os.ReadFile(filepath.Join(s.dir, meta.ID, checksumFile))
	hasSum := !errors.Is(err, fs.ErrNotExist)
	if hasSum && err != nil {
		return err
	}
	sumMatches := !hasSum || bytes.Equal(storedSum, metaChecksum(meta))
	nameMatches := strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
	if !sumMatches || !nameMatches || size != meta.Size {
		return s.damaged("its description has changed")
	}
	return nil
}

func (s *Store) damaged(how string) error {
	return fmt.Errorf("the snapshot in %s is %w: %s", s.dir, raftlog.ErrDamaged, how)
}

// WriterFunc is a raft.FSMSnapshot made of the function that writes it.
type WriterFunc func(io.Writer) error

// Persist writes the snapshot, and then finishes or cancels the sink.
func (write WriterFunc) Persist(sink raft.SnapshotSink) error {
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// Release has nothing to free.
func (WriterFunc) Release() {}
