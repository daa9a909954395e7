package raftlog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/testdisk"
)

func TestMain(m *testing.M) {
	testdisk.Serve()
	os.Exit(m.Run())
}

// writer changes a log as raft does, and keeps track of what the log owes it.
type writer struct {
	random *rand.Rand
	term   uint64
	// The entries from first to last were synced, and nobody has asked to remove them.
	first, last uint64
	terms       map[uint64]uint64
}

// change makes one change, and reports whether the disk took it.
func (w *writer) change(l *Log) bool {
	end, _ := l.LastIndex()
	switch choice := w.random.IntN(20); {
	case choice == 0 && end > w.first+3:
		w.term++
		w.last = min(w.last, end-3)
		return l.DeleteRange(end-2, end) == nil
	case choice == 1 && w.last > w.first+3:
		w.first = w.last - 3
		return l.DeleteRange(1, w.first-1) == nil
	case choice < 10:
		if l.Sync() != nil {
			return false
		}
		w.last = end
		return true
	}
	next := entry(end+1, w.random.IntN(1<<(w.random.IntN(4)*7)))
	next.Term = w.term
	w.terms[next.Index] = w.term
	return l.Append([]*raft.Log{next}) == nil
}

// Entries are large here, so that cuts also meet new files, removed ones and a log that is cut back.
func TestPowerCutsLoseNoSyncedEntry(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow")
	}
	disk := testdisk.Mount(t, 1)
	moments := rand.New(rand.NewPCG(1, 1))
	w := &writer{random: rand.New(rand.NewPCG(1, 2)), term: 1, first: 1, terms: map[uint64]uint64{}}
	for cut := range powerCuts {
		l, err := Open(disk.PowerOn(time.Millisecond), w.last)
		if err != nil {
			t.Fatalf("after cut %d: %v", cut, err)
		}
		for i := w.first; i <= w.last; i++ {
			var got raft.Log
			err := l.GetLog(i, &got)
			if err != nil || got.Term != w.terms[i] || !bytes.Equal(got.Data, entry(i, len(got.Data)).Data) {
				t.Fatalf("after cut %d, entry %d is lost or changed: %v", cut, i, err)
			}
		}
		var writing sync.WaitGroup
		writing.Go(func() {
			for w.change(l) {
			}
		})
		time.Sleep(time.Duration(moments.Int64N(int64(40 * time.Millisecond)))) // The cut comes at any moment.
		disk.Cut()
		writing.Wait()
		_ = l.Close() // The disk is gone.
	}
	t.Logf("%d cuts, and %d entries", powerCuts, w.last)
	if w.last == 0 {
		t.Error("nothing was ever synced")
	}
}
