package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/raft"

	"skerry/internal/durable"
	"skerry/node/consensus/raftlog"
)

// The library gives each snapshot a directory, which has this suffix until it is whole.
const unfinishedSuffix = ".tmp"

// checksumFile is added to that directory. The snapshots of the first release have none.
const checksumFile = "meta.crc"

// snapshotStore is raft's own, with two things added. That one checks a snapshot's content but not its
// description, which lists the voters, and it never syncs the directory that names the two.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
}

// openSnapshots keeps one snapshot, since the log does not reach back to an older one.
func openSnapshots(replicaDir string) (*snapshotStore, error) {
	library, err := raft.NewFileSnapshotStore(replicaDir, 1, io.Discard)
	if err != nil {
		return nil, err
	}
	s := &snapshotStore{library, filepath.Join(replicaDir, "snapshots")}
	present, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range present {
		if !strings.HasSuffix(entry.Name(), unfinishedSuffix) { // A crash leaves them, and raft never looks.
			continue
		}
		if err := os.RemoveAll(filepath.Join(s.dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func metaChecksum(meta raft.SnapshotMeta) []byte {
	described := fmt.Appendln(nil, meta.Version, meta.Index, meta.Term, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		described = fmt.Appendln(described, int(server.Suffrage), server.ID, server.Address)
	}
	return fmt.Appendf(nil, "%08x\n", crc32.ChecksumIEEE(described))
}

func (s *snapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64, t raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, voters, votersIndex, t)
	if err != nil {
		return nil, err
	}
	sum := metaChecksum(raft.SnapshotMeta{
		Version: version, Index: index, Term: term, Configuration: voters, ConfigurationIndex: votersIndex,
	})
	if err := addChecksum(filepath.Join(s.dir, sink.ID()+unfinishedSuffix), sum); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

// addChecksum also makes the names of the library's two files safe, since they exist by now.
func addChecksum(dir string, sum []byte) error {
	file, err := os.OpenFile(filepath.Join(dir, checksumFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(sum)
	return errors.Join(err, file.Sync(), file.Close(), durable.SyncDir(dir))
}

// replaced reports whether a newer snapshot has taken the place of this one.
func (s *snapshotStore) replaced(id string) bool {
	list, _ := s.List() // With an error, none is known.
	return len(list) > 0 && list[0].ID != id
}

// check returns the snapshot, which is empty if there is none, once it has read all of it.
func (s *snapshotStore) check() (raft.SnapshotMeta, error) {
	list, err := s.List() // It leaves out any whose description cannot be read.
	if err != nil {
		return raft.SnapshotMeta{}, err
	}
	if len(list) > 0 {
		return *list[0], s.checkOne(*list[0])
	}
	present, err := os.ReadDir(s.dir)
	if err == nil && len(present) > 0 {
		err = s.damaged("its description cannot be read")
	}
	return raft.SnapshotMeta{}, err
}

func (s *snapshotStore) checkOne(meta raft.SnapshotMeta) error {
	_, content, err := s.Open(meta.ID) // Verifies the content's checksum.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EMFILE) {
		return err
	} else if err != nil {
		return s.damaged(err.Error())
	}
	size, err := io.Copy(io.Discard, content)
	if err := errors.Join(err, content.Close()); err != nil {
		return err
	}
	sum, err := os.ReadFile(filepath.Join(s.dir, meta.ID, checksumFile))
	if errors.Is(err, fs.ErrNotExist) {
		sum = metaChecksum(meta)
	} else if err != nil {
		return err
	}
	named := strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
	if !named || size != meta.Size || !bytes.Equal(sum, metaChecksum(meta)) {
		return s.damaged("its description has changed")
	}
	return nil
}

func (s *snapshotStore) damaged(how string) error {
	return fmt.Errorf("the snapshot in %s is %w: %s", s.dir, raftlog.ErrDamaged, how)
}
