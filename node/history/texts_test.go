package history

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/state"
)

func keptText(value string) state.KeptText {
	digest := sha256.Sum256([]byte(value))
	return state.KeptText{Digest: string(digest[:state.KeptDigestBytes]), Value: value}
}

// rowWithScript makes job n, which ends n hours after the origin.
func rowWithScript(n int, uid uint32, script string, argv ...string) state.Row {
	row := rowOf(n, time.Hour)
	row.Job.User.UID = uid
	row.Program = &state.KeptProgram{
		Script: keptText(script),
		Rest:   keptText(string(wire.Marshal(job.Program{Argv: argv}))),
	}
	return row
}

func expectScript(t *testing.T, s *Store, id job.ID, want string) {
	t.Helper()
	program, err := s.Program(job.Run{Job: id})
	if err != nil || program.Script != want {
		t.Fatalf("job %d has the program %.60v (%v), want the script %.60q", id, program, err, want)
	}
}

func expectNoScript(t *testing.T, s *Store, id job.ID, want error) {
	t.Helper()
	if _, err := s.Program(job.Run{Job: id}); !errors.Is(err, want) {
		t.Errorf("job %d: got %v, want %v", id, err, want)
	}
}

func bytesOfOwners(t *testing.T, s *Store) (bytesByUID map[uint64]uint64) {
	must(t, s.file.read(func(b buckets) (err error) {
		bytesByUID, err = b.bytesByOwner()
		return err
	}))
	return bytesByUID
}

func TestAScriptIsStoredOnceForEachOwner(t *testing.T) {
	s := filled(t, 1, time.Hour)
	script := "#!/bin/sh\n\x00\x01\x02\x01\x01\xff" + strings.Repeat("x", 100_000)
	for n := 2; n <= 50; n++ {
		s.Add([]state.Row{rowWithScript(n, uint32(n%2), script, fmt.Sprint("argument ", n))})
		if n == 20 {
			expectScript(t, s, 20, script) // It has not been flushed.
			must(t, s.Flush())
		}
	}
	must(t, s.Flush())
	expectNoScript(t, s, 1, ErrNeverKept)
	expectScript(t, s, 7, script)
	if program, _ := s.Program(job.Run{Job: 33}); fmt.Sprint(program.Argv) != "[argument 33]" {
		t.Errorf("the arguments are %q", program.Argv)
	}
	for uid, bytes := range bytesOfOwners(t, s) {
		if bytes < 100_000 || bytes > 110_000 {
			t.Errorf("user %d has %d bytes", uid, bytes)
		}
	}
	must(t, s.Verify(t.Context()))
}

func TestAScriptIsKeptUntilItsLastJobIsOld(t *testing.T) {
	s := filled(t, 0, time.Hour)
	s.Add([]state.Row{rowWithScript(1, 5, "twice"), rowWithScript(2, 5, "once"), rowWithScript(3, 5, "twice")})
	_, err := s.PruneScripts(origin.Add(3 * time.Hour))
	must(t, err)
	expectScript(t, s, 3, "twice")
	expectNoScript(t, s, 2, ErrDropped)
	_, err = s.PruneScripts(origin.Add(4 * time.Hour))
	must(t, err)
	expectNoScript(t, s, 3, ErrDropped)
	if left := bytesOfOwners(t, s); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	expect(t, ids(t, s, byRef(job.Ref{ID: 2})), 2)
}

func TestNoUserPushesOutTheScriptsOfOneWhoKeepsLess(t *testing.T) {
	s := filled(t, 0, time.Hour)
	s.textBounds = textBounds{ofUser: 50_000, ofAll: 100_000}
	scriptOf := func(n int) string { return fmt.Sprint(n, strings.Repeat("x", 10_000)) }
	s.Add([]state.Row{rowWithScript(1, 1, scriptOf(1))})
	for n := 2; n <= 61; n++ {
		s.Add([]state.Row{rowWithScript(n, uint32(2+(n-2)/20), scriptOf(n))})
		must(t, s.Flush())
		var total uint64
		for uid, bytes := range bytesOfOwners(t, s) {
			total += bytes
			if bytes > s.textBounds.ofUser || total > s.textBounds.ofAll {
				t.Fatalf("after job %d, user %d has %d bytes, and all have at least %d", n, uid, bytes, total)
			}
		}
	}
	for _, kept := range []int{1, 21, 41, 61} {
		expectScript(t, s, job.ID(kept), scriptOf(kept))
	}
	expectNoScript(t, s, 2, ErrDropped)
	expectNoScript(t, s, 50, ErrDropped)
}

func TestScriptsGoWithTheRowsThatFillAGap(t *testing.T) {
	const count = 2*maxBatchRows + 500
	from := filled(t, 0, time.Hour)
	common := strings.Repeat("c", 1<<20)
	from.Add([]state.Row{rowWithScript(1, 1, "early")})
	for n := 2; n <= count; n++ {
		from.Add([]state.Row{rowWithScript(n, 1, common)})
	}
	// The second range ends before the script's last row, as that of a backup may.
	for last, wantCopies := range map[uint64]int{count: 1, maxBatchRows + 1: 2} {
		to := filled(t, 0, time.Hour)
		to.Expect(last)
		sent := 0
		for !to.Gap().Empty() {
			rows, covered, err := from.Rows(to.Gap())
			must(t, err)
			sent += bytes.Count(wire.Marshal(rows), []byte(common))
			must(t, to.Fill(rows, covered))
		}
		expectScript(t, to, 1, "early")
		expectScript(t, to, 2, common)
		if sent != wantCopies {
			t.Errorf("up to row %d, the script was sent %d times, want %d", last, sent, wantCopies)
		}
	}
}

func TestAScriptIsSentThoughARewindHasDroppedItsLastRow(t *testing.T) {
	from := filled(t, 0, time.Hour)
	from.Add([]state.Row{rowWithScript(1, 1, "first"), rowWithScript(2, 1, "first")})
	must(t, from.Flush())
	from.Rewind(1)
	from.Add([]state.Row{rowWithScript(2, 1, "second")})
	rows, _, err := from.Rows(Range{Last: 2})
	must(t, err)
	if got := rows[0].Program.Script.Value; got != "first" {
		t.Errorf("the first row brings %q", got)
	}
}

func TestAFileWithoutTheBucketsOfScriptsOpensWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	s, err := Open(path, quiet)
	must(t, err)
	s.Add([]state.Row{rowOf(1, time.Hour)})
	must(t, s.Close())
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) (err error) {
		for _, name := range textBucketNames() {
			err = errors.Join(err, tx.DeleteBucket([]byte(name)))
		}
		return err
	}))
	must(t, db.Close())

	s = open(t, path)
	s.Add([]state.Row{rowWithScript(2, 1, "new")})
	must(t, s.Flush())
	expect(t, ids(t, s, byRef(job.Ref{ID: 1}, job.Ref{ID: 2})), 1, 2)
	expectScript(t, s, 2, "new")
}

func TestAChangedScriptIsDamageAndNeverAnAnswer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	s, err := Open(path, quiet)
	must(t, err)
	s.Add([]state.Row{rowWithScript(1, 1, "rm -r scratch")})
	must(t, s.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte("scratch"), []byte("results")), 0o600))
	if err := open(t, path).Verify(t.Context()); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

// A salvage reads every page of a damaged file, also those that lie within a long script.
func TestAStoredScriptLooksLikeNoRowAndNoPage(t *testing.T) {
	row := rowWithScript(1, 1, "")
	stored := encodeText(textKeyOf(row, &row.Program.Script), string(encodeRow(row))+"\x02\x00\x01\x00")
	const keyEnd = 4 + numberSize + state.KeptDigestBytes
	if _, isRow := decodeRow(stored); isRow || bytes.Contains(stored[keyEnd:], []byte{0}) {
		t.Errorf("it is stored as %x", stored)
	}
}
