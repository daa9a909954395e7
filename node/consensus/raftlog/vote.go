package raftlog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"skerry/internal/checksum"
	"skerry/internal/wire"
)

// The vote's sector holds a checksum of all the rest, the length of the encoded values (uint16), those values,
// and zeros.
const (
	voteLengthAt = checksum.Size
	voteValuesAt = voteLengthAt + 2
)

// Vote holds raft's term and vote, and the few other values that must change with them. It is one sector that is
// overwritten in place, so a write is atomic and a full disk can still vote. It is safe for concurrent use.
type Vote struct {
	path string

	mu     sync.Mutex
	values map[string][]byte
}

// NewVote returns an empty vote, which its first Set writes to dir.
func NewVote(dir string) *Vote {
	return &Vote{path: filepath.Join(dir, "vote"), values: map[string][]byte{}}
}

// OpenVote reads and checks the vote in dir. A missing file counts as damage.
func OpenVote(dir string) (*Vote, error) {
	v := NewVote(dir)
	sector, err := os.ReadFile(v.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	_, sound := checksum.Castagnoli.Open(sector)
	if !sound || len(sector) != sectorSize {
		return nil, fmt.Errorf("%s is %w", v.path, ErrDamaged)
	}
	length := byteOrder.Uint16(sector[voteLengthAt:])
	if err := wire.Unmarshal(sector[voteValuesAt:][:length], &v.values); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", v.path, ErrDamaged, err)
	}
	return v, nil
}

// Get returns the key's value, or nil.
func (v *Vote) Get(key string) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.values[key]
}

// Set stores all of the changes or none, and returns once they are safe on disk.
func (v *Vote) Set(changes map[string][]byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	values := maps.Clone(v.values)
	maps.Copy(values, changes)
	if err := v.write(wire.Marshal(values)); err != nil {
		return err
	}
	v.values = values
	return nil
}

func (v *Vote) write(encoded []byte) error {
	if len(encoded) > sectorSize-voteValuesAt {
		return fmt.Errorf("%d bytes do not fit in %s", len(encoded), v.path)
	}
	sector := make([]byte, sectorSize)
	byteOrder.PutUint16(sector[voteLengthAt:], uint16(len(encoded)))
	copy(sector[voteValuesAt:], encoded)
	checksum.Castagnoli.Seal(sector)

	file, err := os.OpenFile(v.path, os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(sector)
	return errors.Join(err, file.Close())
}
