package replica

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/consensus"
)

func (r *testReplica) backup() []byte {
	var backup bytes.Buffer
	must(r.t, r.WriteBackup(&backup, &consensus.Term{Cluster: "cluster-id", Epoch: 1}))
	return backup.Bytes()
}

// zipped returns a sound gzip stream of a header and what follows it.
func zipped(t *testing.T, header backupHeader, content []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	must(t, wire.Write(w, header))
	_, err := w.Write(content)
	must(t, err)
	must(t, w.Close())
	return file.Bytes()
}

func TestABackupHoldsTheStateAndHistory(t *testing.T) {
	original := withEndedJobs(t, 2)
	original.submit()
	file := original.backup()
	if !IsBackup(bytes.NewReader(file)) || IsBackup(strings.NewReader("some other file")) {
		t.Error("a backup is not told from another file")
	}

	dir := t.TempDir()
	recovery, err := RecoverFrom(dir, bytes.NewReader(file))
	must(t, err)
	if recovery.LastIndex != original.nextIndex-1 {
		t.Errorf("the log goes on after entry %d, want %d", recovery.LastIndex, original.nextIndex-1)
	}

	// Raft would restore the snapshot that the recovery has stored.
	backup, err := readBackup(bytes.NewReader(file), filepath.Join(t.TempDir(), "history.db"))
	must(t, err)
	recovered := openReplica(t, dir)
	must(t, recovered.Restore(backup.Snapshot))
	recovered.wantHistory(1, 2)
	if recovered.lastJob() != 3 {
		t.Errorf("the last job is %d, want 3", recovered.lastJob())
	}
}

func TestABadBackupChangesNothing(t *testing.T) {
	const notWhole = "not a whole backup"
	original := withEndedJobs(t, 2)
	file := original.backup()
	withFlippedBit := func(offset int) []byte {
		changed := slices.Clone(file)
		changed[offset] ^= 1
		return changed
	}
	const gzipTrailerSize = 8
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"empty":            {nil, notWhole},
		"cut in half":      {file[:len(file)/2], notWhole},
		"no trailer":       {file[:len(file)-gzipTrailerSize], notWhole},
		"changed content":  {withFlippedBit(len(file) / 2), notWhole},
		"changed checksum": {withFlippedBit(len(file) - gzipTrailerSize), notWhole},
		"no history":       {zipped(t, backupHeader{Format: 1}, original.snapshot()), notWhole},
		"newer format":     {zipped(t, backupHeader{Format: api.Format + 1}, nil), "upgrade skerry"},
	} {
		dir := t.TempDir()
		const inUse = "the history in use"
		must(t, os.WriteFile(historyPath(dir), []byte(inUse), 0o600))

		_, err := RecoverFrom(dir, bytes.NewReader(c.file))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		files, _ := os.ReadDir(dir)
		content, _ := os.ReadFile(historyPath(dir))
		if len(files) != 1 || string(content) != inUse {
			t.Errorf("%s: the directory has %v, and its history is %.30q", name, files, content)
		}
	}
}
