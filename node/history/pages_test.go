package history

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/node/api"
)

func TestAZeroedPageIsAnErrorAndNoCrash(t *testing.T) {
	s, path := filled(t, 100, time.Minute)
	var used int
	must(t, s.read(func(tx *bolt.Tx) error { used = int(tx.Size()); return nil }))
	whole, err := os.ReadFile(path)
	must(t, err)
	noticed := 0
	for at := 2 * os.Getpagesize(); at < used; at += os.Getpagesize() { // The first two pages each stand in for the other.
		data, broken := append([]byte{}, whole[:used]...), filepath.Join(t.TempDir(), "history.db")
		clear(data[at : at+os.Getpagesize()])
		must(t, os.WriteFile(broken, data, 0o600))
		s, err := Open(broken)
		if err == nil {
			jobs, _, errQuery := s.Query(&api.HistoryFilter{}, 0)
			if err = errQuery; err == nil && len(jobs) != 100 {
				t.Errorf("with byte %d zeroed, %d jobs pass for all", at, len(jobs))
			}
			_ = s.Close() // It may meet the page again.
		}
		if errors.Is(err, ErrDamaged) {
			noticed++
		} else if err != nil {
			t.Errorf("with byte %d zeroed: %v", at, err)
		}
	}
	if noticed == 0 {
		t.Error("no damage was noticed")
	}
}

// With no list of free pages on disk, opening would read the whole file.
func TestOpeningNeedsNoScan(t *testing.T) {
	if s, _ := filled(t, 1, time.Minute); s.db.NoFreelistSync {
		t.Error("the list of free pages is not stored")
	}
}
