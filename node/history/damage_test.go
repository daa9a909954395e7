package history

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

const fixtureRows = 120

// fixture is a sound store, the used part of its file, and its answers to queries that use every index.
type fixture struct {
	store   *Store
	image   []byte
	answers [][]job.ID
}

func queries() []api.HistoryFilter {
	var all []job.Ref
	for id := range fixtureRows {
		all = append(all, job.Ref{ID: job.ID(id + 1)})
	}
	return []api.HistoryFilter{
		{}, byRef(all[1:]...), byRef(all[0]),
		{Since: origin.Add(50 * time.Hour), Until: origin.Add(90 * time.Hour)},
		{JobFilter: api.JobFilter{UIDs: []uint32{3}}},
		{JobFilter: api.JobFilter{Users: []string{"someone"}}},
	}
}

func newFixture(t *testing.T) fixture {
	path := filepath.Join(t.TempDir(), "history.db")
	s := fixture{store: open(t, path)}
	for n := 1; n <= fixtureRows; n++ {
		row := rowOf(n, time.Hour)
		if n%2 == 1 {
			row.Job.Array = &job.Array{ID: 1, Index: n}
		}
		s.store.Add([]state.Row{row})
	}
	must(t, s.store.Flush())
	for _, f := range queries() {
		s.answers = append(s.answers, ids(t, s.store, f))
	}
	image, err := os.ReadFile(path)
	must(t, err)
	must(t, s.store.file.db.View(func(tx *bolt.Tx) error {
		s.image = image[:tx.Size()]
		return nil
	}))
	return s
}

// survives writes a damaged image, before or after the store is opened. No answer may then be wrong, and a
// sound copy must mend the store. It reports whether the damage was noticed.
func (s fixture) survives(t *testing.T, what string, image []byte, whileOpen bool) (noticed bool) {
	dir := t.TempDir()
	defer func() { must(t, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "history.db")
	first := image
	if whileOpen {
		first = s.image
	}
	must(t, os.WriteFile(path, first, 0o600))
	damaged, err := Open(path, quiet)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	defer func() { must(t, damaged.Close()) }()
	damaged.repairTimeout = 0
	damaged.Expect(fixtureRows) // As the snapshot does.
	if whileOpen {
		must(t, os.WriteFile(path, image, 0o600))
	}
	for i, f := range queries() {
		_, _, err := damaged.Query(&f, 0)
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncomplete) {
			noticed = true
			must(t, damaged.Flush())
			rows, covered, err := s.store.Rows(damaged.Gap())
			must(t, errors.Join(err, damaged.Fill(rows, covered)))
		}
		if got := ids(t, damaged, f); !slices.Equal(got, s.answers[i]) {
			t.Fatalf("%s: query %d has %d of its %d answers", what, i, len(got), len(s.answers[i]))
		}
	}
	if !whileOpen {
		damaged.Add([]state.Row{rowOf(fixtureRows+1, time.Hour)})
		must(t, damaged.Flush())
	}
	return noticed
}

func TestNoLostPageGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	pageSize := os.Getpagesize()
	pages := rand.New(rand.NewPCG(1, 0)).Perm(len(s.image) / pageSize)
	pages = pages[:min(len(pages), lostPages)]
	noticed := 0
	for _, number := range pages {
		at := number * pageSize
		zeroed := slices.Clone(s.image)
		clear(zeroed[at : at+pageSize])
		for _, whileOpen := range []bool{false, true} {
			if s.survives(t, fmt.Sprint("zeros at ", at), zeroed, whileOpen) {
				noticed++
			}
			if !s.survives(t, fmt.Sprint("cut to ", at), s.image[:at], whileOpen) {
				t.Errorf("a cut to %d bytes was not noticed", at)
			}
		}
	}
	if noticed < len(pages) {
		t.Errorf("only %d of %d zeroed pages were noticed", noticed, 2*len(pages))
	}
}

func TestNoFlippedBitGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	pageSize := os.Getpagesize()
	// Rows fill most of the file and have checksums of their own, so the other pages get most of the flips.
	var targets []int
	for at := 0; at < len(s.image); at += pageSize {
		page := bytes.TrimRight(s.image[at:at+pageSize], "\x00")
		if bytes.Contains(page, []byte("job-")) {
			page = page[:150]
		}
		for offset := range page {
			targets = append(targets, at+offset)
		}
	}
	random := rand.New(rand.NewPCG(1, 0))
	noticed := 0
	for range flips {
		at := targets[random.IntN(len(targets))]
		bit := random.IntN(8)
		flipped := slices.Clone(s.image)
		flipped[at] ^= 1 << bit
		if s.survives(t, fmt.Sprintf("bit %d of byte %d", bit, at), flipped, random.IntN(2) == 0) {
			noticed++
		}
	}
	t.Logf("%d of %d flips touched an answer, and were noticed", noticed, flips)
	if noticed < flips/4 {
		t.Error("too few flips were noticed for the test to mean much")
	}
}

// bbolt would follow such a link until the stack overflows, which ends the program.
func TestABranchThatLinksToItselfIsDamage(t *testing.T) {
	s := newFixture(t)
	image := slices.Clone(s.image)
	for at := 0; at < len(image); at += os.Getpagesize() {
		if p := page(image[at:]); p.pageType() == branchType {
			copy(p[pageHeaderSize+8:], p[:8])
		}
	}
	if !s.survives(t, "a loop", image, false) {
		t.Error("it was not noticed")
	}
}

func TestTheOnlyCopyKeepsEveryRowThatCanBeRead(t *testing.T) {
	s := newFixture(t)
	path := filepath.Join(t.TempDir(), "history.db")
	image := bytes.Replace(s.image, []byte("job-27"), []byte("job-72"), 1)
	clear(image[:2*os.Getpagesize()])
	must(t, os.WriteFile(path, image, 0o600))
	only := open(t, path)
	only.Expect(fixtureRows)
	must(t, only.Abandon(only.Gap()))
	want := slices.DeleteFunc(slices.Clone(s.answers[0]), func(id job.ID) bool { return id == 27 })
	expect(t, ids(t, only, api.HistoryFilter{}), want...)
	kept, err := os.ReadFile(path + ".damaged")
	if err != nil || !bytes.Equal(kept, image) || only.AbandonedAt().IsZero() {
		t.Errorf("want the damaged file kept and the loss noted: %v", err)
	}
}

func TestACrashAfterAFileIsSetAsideLosesNoRow(t *testing.T) {
	s := newFixture(t)
	image := slices.Clone(s.image)
	clear(image[:2*os.Getpagesize()])
	for _, hasSuccessor := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "history.db")
		must(t, os.WriteFile(path, image, 0o600))
		crashed, err := Open(path, quiet)
		must(t, err)
		crashed.file.close()
		if !hasSuccessor {
			must(t, os.Remove(path))
		}
		only := open(t, path)
		only.Expect(fixtureRows)
		must(t, only.Abandon(only.Gap()))
		expect(t, ids(t, only, api.HistoryFilter{}), s.answers[0]...)
		if _, err := os.Stat(only.salvageListPath()); !os.IsNotExist(err) {
			t.Errorf("the salvage list outlasts a flush: %v", err)
		}
	}
}

// asEarlierRelease changes a closed file without keeping its checksums.
func asEarlierRelease(t *testing.T, path string, change func(*bolt.Tx) error) {
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(change), db.Close()))
}

func TestChangesByAnEarlierReleaseAreNoDamageUnlessTheyAreWrong(t *testing.T) {
	s := newFixture(t)
	path := filepath.Join(t.TempDir(), "history.db")
	must(t, os.WriteFile(path, s.image, 0o600))
	asEarlierRelease(t, path, func(tx *bolt.Tx) error {
		return errors.Join(
			tx.Bucket([]byte(rowsBucket)).Delete(pack(2)), tx.Bucket([]byte(runsBucket)).Delete(pack(2, 0)),
			tx.Bucket([]byte(timesBucket)).Delete(pack(0, 2)), tx.Bucket([]byte(timesBucket)).Delete(pack(3, 2)))
	})
	pruned, err := Open(path, quiet)
	must(t, err)
	expect(t, ids(t, pruned, byRef(job.Ref{ID: 2}, job.Ref{ID: 4})), 4)
	must(t, errors.Join(pruned.Verify(t.Context()), pruned.Close()))

	asEarlierRelease(t, path, func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(arraysBucket)).Delete(pack(1, 7))
	})
	if err := open(t, path).Verify(t.Context()); !errors.Is(err, ErrDamaged) {
		t.Errorf("with an index that lacks a row: %v", err)
	}
}
