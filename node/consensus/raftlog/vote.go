package raftlog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"skerry/internal/wire"
)

// Vote is raft's term and vote, and the few other values that must change with
// them. It is one sector, overwritten in place, so a full disk can still vote.
type Vote struct {
	path   string
	mu     sync.Mutex
	values map[string][]byte
}

// NewVote is an empty vote, which is written to dir by its first Set.
func NewVote(dir string) *Vote {
	return &Vote{path: filepath.Join(dir, "vote"), values: map[string][]byte{}}
}

// OpenVote reads and checks the vote in dir.
func OpenVote(dir string) (*Vote, error) {
	v := NewVote(dir)
	sector, err := os.ReadFile(v.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if len(sector) != sectorSize || order.Uint32(sector) != checksum(sector[4:]) {
		return nil, fmt.Errorf("%s is %w", v.path, ErrDamaged)
	}
	if err := wire.Unmarshal(sector[6:6+order.Uint16(sector[4:])], &v.values); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", v.path, ErrDamaged, err)
	}
	return v, nil
}

// Get is the key's value, or nil.
func (v *Vote) Get(key string) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.values[key]
}

// Set stores all of the values or none, and syncs them.
func (v *Vote) Set(changes map[string][]byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	values := maps.Clone(v.values)
	maps.Copy(values, changes)
	body := wire.Marshal(values)
	sector := make([]byte, sectorSize)
	if copy(sector[6:], body) < len(body) {
		return fmt.Errorf("%d bytes do not fit in %s", len(body), v.path)
	}
	order.PutUint16(sector[4:], uint16(len(body)))
	order.PutUint32(sector, checksum(sector[4:]))
	file, err := os.OpenFile(v.path, os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(sector)
	err = errors.Join(err, file.Close())
	if err == nil {
		v.values = values
	}
	return err
}
