package replica

// This file writes the backups of `skerry backup`, and reads them for `skerry recover`.
//
// A backup is one gzip stream, whose checksum covers it all. It holds a backupHeader, a snapshot of the state, and
// then rowBatches with history up to the snapshot's last row.

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"skerry/internal/durable"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/history"
	"skerry/node/state"
)

const maxBackupHeaderSize = 1 << 10

// backupHeader says where a backup comes from.
type backupHeader struct {
	Format  int    `json:"format"`  // This is the format of the state.
	Cluster string `json:"cluster"` // This is the cluster's random id, and not its name.
	Epoch   uint64 `json:"epoch"`   // It rises with each recovery of the cluster.
	Index   uint64 `json:"index"`   // This is raft's index of the last entry in the state.
}

// WriteBackup writes the state and the history as they are now, for the leader of a term.
// After a failure the stream lacks gzip's trailer, so that no reader takes it for a whole backup.
func (r *Replica) WriteBackup(to io.Writer, term *consensus.Term) error {
	r.mu.Lock()
	header := backupHeader{
		Format:  r.state.Format,
		Cluster: term.Cluster,
		Epoch:   term.Epoch,
		Index:   r.lastIndex,
	}
	writeState := r.state.Snapshot()
	lastRow := r.state.LastRow
	r.mu.Unlock()

	zipped := gzip.NewWriter(to)
	if err := wire.Write(zipped, header); err != nil {
		return err
	}
	if err := writeState(zipped); err != nil {
		return err
	}
	if err := writeHistory(zipped, r.History(), lastRow); err != nil {
		return err
	}
	return zipped.Close()
}

// writeHistory writes the rows up to lastRow, a batch at a time.
func writeHistory(w io.Writer, store *history.Store, lastRow uint64) error {
	remaining := history.Range{Last: lastRow}
	for !remaining.Empty() {
		rows, covered, err := store.Rows(remaining)
		if err != nil {
			return err
		}
		if err := wire.Write(w, rowBatch{Rows: rows, Covered: covered}); err != nil {
			return err
		}
		remaining.After = covered.Last
	}
	return nil
}

// IsBackup reports whether a file begins as a backup of any release does.
func IsBackup(file io.Reader) bool {
	header, _, err := openBackup(file)
	return err == nil && header.Cluster != ""
}

// RecoverFrom makes the stopped node whose data is in dir the only voter of its cluster, with the state and history
// of a backup.
func RecoverFrom(dir string, file io.Reader) (consensus.Recovery, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return consensus.Recovery{}, err
	}
	// History is built beside the file in use, so that a bad backup changes nothing.
	newHistory := historyPath(dir) + ".recovered"
	if err := os.RemoveAll(newHistory); err != nil {
		return consensus.Recovery{}, err
	}
	defer func() { _ = os.Remove(newHistory) }() // If this fails, the next recovery removes the file.

	backup, err := readBackup(file, newHistory)
	if err != nil {
		return consensus.Recovery{}, err
	}
	backup.Install = func() error {
		if _, err := durable.SetAside(historyPath(dir), history.BeforeRecovery); err != nil {
			return err
		}
		return durable.Rename(newHistory, historyPath(dir))
	}
	return consensus.Recover(dir, backup)
}

// readBackup reads a backup to its end. It returns the state, and writes the history to a new file at newHistory.
func readBackup(file io.Reader, newHistory string) (*consensus.Backup, error) {
	header, content, err := openBackup(file)
	if err != nil {
		return nil, badBackup(err)
	}
	if header.Format > api.Format {
		return nil, fmt.Errorf("a newer release made the backup: it is in format %d, "+
			"and this skerry reads up to %d; upgrade skerry", header.Format, api.Format)
	}
	restored, err := readState(content)
	if err != nil {
		return nil, badBackup(err)
	}
	if err := readHistory(content, newHistory, restored.LastRow); err != nil {
		return nil, err
	}

	var snapshot bytes.Buffer
	writeState := restored.Snapshot()
	if err := writeState(&snapshot); err != nil {
		return nil, err
	}
	return &consensus.Backup{
		Snapshot: &snapshot,
		Index:    header.Index,
		Cluster:  header.Cluster,
		Epoch:    header.Epoch,
	}, nil
}

// openBackup reads the header, and returns a reader of the uncompressed content after it.
func openBackup(file io.Reader) (header backupHeader, content io.Reader, err error) {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return header, nil, err
	}
	content = bufio.NewReader(unzipped)
	err = wire.Read(content, maxBackupHeaderSize, &header)
	return header, content, err
}

// readState reads the snapshot in a backup. The checksum comes only at the end of the stream, and state.Restore
// trusts its input, so damage may show here as a panic.
func readState(content io.Reader) (_ *state.State, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("its state is damaged (%v)", panicked)
		}
	}()
	return state.Restore(content)
}

// readHistory reads the rest of a backup into a new history file. It fails unless the batches cover every row up to
// lastRow and the stream then ends with the right checksum.
func readHistory(content io.Reader, path string, lastRow uint64) (err error) {
	store, err := history.Open(path, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() {
		closeErr := store.Close()
		err = errors.Join(err, closeErr)
	}()

	store.Expect(lastRow)
	lacksJob := func(row state.Row) bool { return row.Job == nil }
	for {
		var batch rowBatch
		err := wire.Read(content, maxBatchSize, &batch)
		if errors.Is(err, io.EOF) && store.Gap().Empty() {
			return nil
		}
		if err != nil {
			return badBackup(err)
		}
		if slices.ContainsFunc(batch.Rows, lacksJob) {
			return badBackup(errors.New("its history is damaged"))
		}
		if err := store.Fill(batch.Rows, batch.Covered); err != nil {
			return err
		}
	}
}

// badBackup explains an error that the backup's content has caused, and not this machine.
func badBackup(err error) error {
	return fmt.Errorf("the file is not a whole backup made by `skerry backup`: %w", err)
}
