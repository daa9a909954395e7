package raftlog

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entry(index uint64, size int) *raft.Log {
	return &raft.Log{
		Index:      index,
		Term:       index/3 + 1,
		Data:       bytes.Repeat([]byte{byte(index)}, size),
		Extensions: []byte("x"),
	}
}

func add(t *testing.T, l *Log, from, to uint64, size int) {
	t.Helper()
	for i := from; i <= to; i++ {
		must(t, l.Append([]*raft.Log{entry(i, size)}))
		must(t, l.Sync())
	}
}

func reopen(t *testing.T, l *Log, wantFirst, wantLast uint64, size int) *Log {
	t.Helper()
	must(t, l.Close())
	l, err := Open(l.dir, 0)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	first, _ := l.FirstIndex()
	if last, _ := l.LastIndex(); first != wantFirst || last != wantLast {
		t.Fatalf("holds %d to %d, want %d to %d", first, last, wantFirst, wantLast)
	}
	for i := max(first, 1); i <= wantLast; i++ {
		var got raft.Log
		must(t, l.GetLog(i, &got))
		want := entry(i, size)
		if got.Term != want.Term || !bytes.Equal(got.Data, want.Data) || string(got.Extensions) != "x" {
			t.Fatalf("entry %d changed", i)
		}
	}
	return l
}

func TestTrimmingBothEnds(t *testing.T) {
	const size = segmentSize / 4
	l := reopen(t, &Log{dir: t.TempDir()}, 0, 0, 0)
	add(t, l, 1, 10, size)
	must(t, l.DeleteRange(1, 6))
	l = reopen(t, l, 5, 10, size)
	must(t, l.DeleteRange(7, 10))
	if l.SyncedIndex() != 6 || !errors.Is(l.GetLog(7, new(raft.Log)), raft.ErrLogNotFound) {
		t.Error("dropped entries linger")
	}
	add(t, l, 7, 7, size)
	l = reopen(t, l, 5, 7, size)
	add(t, l, 50, 50, size) // This happens after a snapshot.
	reopen(t, l, 50, 50, size)
}

// written is a log of three synced entries, with its file's path and used bytes.
func written(t *testing.T, size int) (l *Log, path string, data []byte) {
	l = reopen(t, &Log{dir: t.TempDir()}, 0, 0, 0)
	add(t, l, 1, 3, size)
	path = l.newest().file.Name()
	data, err := os.ReadFile(path)
	must(t, err)
	return l, path, data[:l.newest().usedSize()]
}

func TestEveryFlippedByteIsDamage(t *testing.T) {
	l, path, data := written(t, 21)
	for i := range data {
		data[i] ^= 4
		must(t, os.WriteFile(path, data, 0o600))
		if _, err := Open(l.dir, 0); !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d: got %v", i, err)
		}
		if err := l.GetLog(uint64(i*3/len(data)+1), new(raft.Log)); !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d, while open: got %v", i, err)
		}
		data[i] ^= 4
	}
}

func TestBlankSectorIsATornWriteOnlyAtTheEnd(t *testing.T) {
	const size = 4 * sectorSize
	l, path, data := written(t, size)
	clear(data[10*sectorSize:][:sectorSize])
	must(t, os.WriteFile(path, data, 0o600))
	l = reopen(t, l, 1, 2, size)
	add(t, l, 3, 3, size)
	reopen(t, l, 1, 3, size)

	l, path, data = written(t, size)
	clear(data[6*sectorSize:][:sectorSize])
	must(t, os.WriteFile(path, data, 0o600))
	if _, err := Open(l.dir, 0); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a blank sector in the middle: %v", err)
	}
	// A snapshot that covers the damage lets the rest be used.
	for after, want := range []uint64{1, 1, 3, 3} {
		last, err := Salvage(l.dir, uint64(after), func(*raft.Log) error { return nil })
		if err != nil || last != want {
			t.Errorf("after entry %d, it reads up to %d: %v", after, last, err)
		}
	}
}

func TestAnEntryThatWasSafeIsNeverTakenForTorn(t *testing.T) {
	l, path, data := written(t, 4*sectorSize)
	must(t, os.WriteFile(path, data[:len(data)-sectorSize], 0o600))
	if _, err := Open(l.dir, 3); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	reopen(t, l, 1, 2, 4*sectorSize)
}

func TestVoteIsKeptAndChecked(t *testing.T) {
	dir := t.TempDir()
	must(t, NewVote(dir).Set(map[string][]byte{"term": {7}}))
	vote, err := OpenVote(dir)
	must(t, err)
	if !bytes.Equal(vote.Get("term"), []byte{7}) {
		t.Errorf("got %v", vote.Get("term"))
	}
	sector, err := os.ReadFile(filepath.Join(dir, "vote"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "vote"), bytes.Replace(sector, []byte("term"), []byte("tarm"), 1), 0o600))
	if _, err := OpenVote(dir); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestFilesKeepTheirReleasedLayout(t *testing.T) {
	const (
		record = "46a42615" + "5394ec82" + "09000000" + "0300" + "0400" +
			"0700000000000000" + "0300000000000000" + "0500000000000000" +
			"657874" + "736f6d652064617461" + "00000000"
		voteStart = "1cbfba5f" + "0800" + "a1647465726d4107"
	)
	entry := &raft.Log{
		Index:      7,
		Term:       3,
		Type:       raft.LogBarrier,
		Extensions: []byte("ext"),
		Data:       []byte("some data"),
	}
	if got := hex.EncodeToString(appendRecord(nil, entry, 5)); got != record {
		t.Errorf("the record is %s, want %s", got, record)
	}

	dir := t.TempDir()
	must(t, NewVote(dir).Set(map[string][]byte{"term": {7}}))
	sector, err := os.ReadFile(filepath.Join(dir, "vote"))
	must(t, err)
	if got := hex.EncodeToString(bytes.TrimRight(sector, "\x00")); got != voteStart || len(sector) != sectorSize {
		t.Errorf("the vote has %d bytes, and is %s, want %s", len(sector), got, voteStart)
	}
}
