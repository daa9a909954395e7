package history

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"skerry/internal/testdisk"
	"skerry/node/api"
	"skerry/node/state"
)

func TestMain(m *testing.M) {
	testdisk.Serve()
	os.Exit(m.Run())
}

// After a cut the store must have every row that was flushed, since a snapshot may have taken them from the log.
func TestPowerCutsLoseNoFlushedRow(t *testing.T) {
	t.Parallel()
	const cutsPerDisk = 20
	for seed := range uint64(powerCuts / cutsPerDisk) {
		disk := testdisk.Mount(t, seed)
		random := rand.New(rand.NewPCG(seed, 1))
		var flushed atomic.Uint64
		for cut := range cutsPerDisk + 1 {
			path := filepath.Join(disk.PowerOn(2*time.Millisecond), "history.db")
			s, err := Open(path, quiet)
			must(t, err)
			s.repairTimeout = 0
			last := s.meta.Last
			held := ids(t, s, api.HistoryFilter{})
			must(t, s.Verify(t.Context()))
			aside, _ := filepath.Glob(path + ".*")
			if last < flushed.Load() || uint64(len(held)) != last || len(aside) > 0 {
				t.Fatalf("seed %d, cut %d: %d rows were flushed, and it has %d of %d; set aside: %v",
					seed, cut, flushed.Load(), len(held), last, aside)
			}
			batch := 1 + random.IntN(20)
			var writing sync.WaitGroup
			writing.Go(func() {
				for n := int(last) + 1; ; n++ {
					s.Add([]state.Row{rowOf(n, time.Minute)})
					if n%batch != 0 {
						continue
					}
					if s.Flush() != nil {
						return
					}
					flushed.Store(uint64(n))
				}
			})
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond)))) // The cut comes at any moment.
			disk.Cut()
			writing.Wait()
			_ = s.Close() // The disk is gone.
		}
		if flushed.Load() == 0 {
			t.Errorf("seed %d: nothing was ever flushed", seed)
		}
	}
}
