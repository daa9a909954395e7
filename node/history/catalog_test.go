package history

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// scanned returns the summaries of a whole scan, with the oldest first and without their rows' numbers.
func scanned(s *Store) (all []Summary, batches int, err error) {
	scan := Scan{Visit: func(summary *Summary, _ func() (*job.Job, error)) (bool, error) {
		all = append(all, *summary)
		all[len(all)-1].Row = 0
		return true, nil
	}}
	for {
		batches++
		scan.Before, err = s.Scan(scan)
		if err != nil || scan.Before == 0 {
			slices.Reverse(all)
			return all, batches, err
		}
	}
}

// expectScanLikeQuery returns how many batches the scan took.
func expectScanLikeQuery(t *testing.T, s *Store) int {
	t.Helper()
	var want []Summary
	for after := uint64(0); ; {
		jobs, next, err := s.Query(&api.HistoryFilter{}, after)
		must(t, err)
		for _, j := range jobs {
			want = append(want, SummaryOf(j, j.Ended))
		}
		after = next
		if next == 0 {
			break
		}
	}
	got, batches, err := scanned(s)
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the scan gives %d rows, the query %d, and they differ", len(got), len(want))
	}
	return batches
}

func TestAScanSeesWhatAQueryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := open(t, filepath.Join(t.TempDir(), "history.db"))
	last := 0
	for range 25 {
		for range random.IntN(blockRows) {
			last++
			row := rowOf(last, time.Minute)
			if isCorrection := random.IntN(20) == 0; isCorrection {
				row.Job.ID = job.ID(1 + random.IntN(last))
				row.Job.State = job.NodeFail
			}
			row.Job.Array = &job.Array{ID: job.ID(1 + last/100), Index: last % 100}
			s.Add([]state.Row{row})
		}
		switch random.IntN(6) {
		case 0:
			_, err := s.Prune(origin.Add(time.Duration(last/3) * time.Minute))
			must(t, err)
		case 1:
			last -= last / 5
			s.Rewind(uint64(last))
		case 2, 3:
			must(t, s.Flush())
		}
		expectScanLikeQuery(t, s)
	}
}

func TestAScanLeavesNothingOutWhileAGapCloses(t *testing.T) {
	s := filled(t, 2, time.Hour)
	s.Expect(3)
	s.Add([]state.Row{rowOf(4, time.Hour)})
	must(t, s.Flush())
	missing := rowOf(3, time.Hour)
	missing.Job.Request.Name = strings.Repeat("large", 1<<20)
	s.file.db.MaxSize = 1 << 20
	if s.Fill([]state.Row{missing}, s.Gap()) == nil {
		t.Fatal("the row fits")
	}
	if all, _, err := scanned(s); !errors.Is(err, ErrIncomplete) {
		t.Errorf("before the row is written, a scan gives %d of 4 rows and %v", len(all), err)
	}
	s.file.db.MaxSize = 0
	must(t, s.Flush())
	expectScanLikeQuery(t, s)
}

func TestBlocksAreNotTrustedOnceAnEarlierReleaseHasChangedRows(t *testing.T) {
	s := filled(t, 2*blockRows, time.Minute)
	corrected := rowOf(7, time.Minute)
	corrected.Job.State = job.Failed
	must(t, s.file.db.Update(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(rowsBucket)).Put(pack(corrected.Number), encodeRow(corrected))
	}))
	must(t, s.Close())
	expectScanLikeQuery(t, open(t, s.path))
}

func TestFlushesGiveAFileOfAnEarlierReleaseItsCatalog(t *testing.T) {
	s := filled(t, (maxBlocksMade+2)*blockRows, time.Minute)
	must(t, s.file.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(catalogBucket)) }))
	must(t, s.Close())

	s = open(t, s.path)
	if batches := expectScanLikeQuery(t, s); batches != 2 {
		t.Errorf("a scan without the catalog takes %d batches", batches)
	}
	must(t, s.Flush())
	must(t, s.Flush())
	if batches := expectScanLikeQuery(t, s); batches != 1 || s.dirty {
		t.Errorf("a scan then takes %d batches, and more is to be written: %v", batches, s.dirty)
	}
}

func TestADamagedCatalogIsNoticed(t *testing.T) {
	for name, read := range map[string]func(*Store) error{
		"Verify": func(s *Store) error { return s.Verify(t.Context()) },
		"Scan": func(s *Store) error {
			_, _, err := scanned(s)
			return err
		},
	} {
		s := filled(t, 2*blockRows, time.Minute)
		must(t, s.file.write(s.meta, func(b buckets) error {
			value := slices.Clone(b.catalog.Get(pack(1)))
			value[len(value)/2] ^= 1
			return b.catalog.Put(pack(1), value)
		}))
		if err := read(s); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
