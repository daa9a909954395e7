package replica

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

// A backup is a gzip stream, whose checksum covers it all: a backupHeader, a
// snapshot of the state, and then frames of history rows up to the snapshot's last.
type backupHeader struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	Index   uint64 `json:"index"`
}

// WriteBackup writes the state and the history as they are now.
func (r *Replica) WriteBackup(to io.Writer, term *consensus.Term) error {
	r.mu.Lock()
	header := backupHeader{Format: r.state.Format, Cluster: term.Cluster, Epoch: term.Epoch, Index: r.index}
	snapshot := r.state.Snapshot()
	left := history.Range{Last: r.state.LastRow}
	r.mu.Unlock()
	w := gzip.NewWriter(to)
	err := errors.Join(wire.Write(w, header), snapshot(w))
	for err == nil && !left.Empty() {
		var page fetched
		page.Rows, page.Covered, err = r.history.Load().Rows(left)
		if err == nil {
			left.After = page.Covered.Last
			err = wire.Write(w, page)
		}
	}
	if err != nil {
		return err // With no trailer, the reader knows that it is cut short.
	}
	return w.Close()
}

// RecoverFrom makes a stopped node the only voter of its cluster, with the state and history of a backup.
func RecoverFrom(dir string, backup io.Reader) (consensus.Recovery, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return consensus.Recovery{}, err
	}
	// History is built beside the file in use, so that a bad backup changes nothing.
	draft := historyPath(dir) + ".recovered"
	if err := os.RemoveAll(draft); err != nil {
		return consensus.Recovery{}, err
	}
	defer func() { _ = os.Remove(draft) }() // The next recovery removes it otherwise.
	b, err := readBackup(backup, draft)
	if err != nil {
		return consensus.Recovery{}, err
	}
	b.Install = func() error {
		if _, err := durable.SetAside(historyPath(dir), history.BeforeRecovery); err != nil {
			return err
		}
		return durable.Rename(draft, historyPath(dir))
	}
	return consensus.Recover(dir, b)
}

// IsBackup reports whether a file begins as a backup of any release does.
func IsBackup(file io.Reader) bool {
	_, header, err := openBackup(file)
	return err == nil && header.Cluster != ""
}

func openBackup(from io.Reader) (io.Reader, backupHeader, error) {
	var header backupHeader
	unzipped, err := gzip.NewReader(from)
	if err != nil {
		return nil, header, err
	}
	r := bufio.NewReader(unzipped)
	err = wire.Read(r, 1<<10, &header)
	return r, header, err
}

func badBackup(cause error) error {
	return fmt.Errorf("the file is not a whole backup made by `skerry backup`: %w", cause)
}

func readBackup(from io.Reader, historyFile string) (*consensus.Backup, error) {
	r, header, err := openBackup(from)
	if err != nil {
		return nil, badBackup(err)
	}
	if header.Format > api.Format {
		return nil, fmt.Errorf("a newer release made the backup: it is in format %d, "+
			"and this skerry reads up to %d; upgrade skerry", header.Format, api.Format)
	}
	restored, err := readState(r)
	if err != nil {
		return nil, badBackup(err)
	}
	if err := readHistory(r, historyFile, restored.LastRow); err != nil {
		return nil, err
	}
	var snapshot bytes.Buffer
	if err := restored.Snapshot()(&snapshot); err != nil {
		return nil, err
	}
	return &consensus.Backup{Snapshot: &snapshot, Index: header.Index, Cluster: header.Cluster, Epoch: header.Epoch}, nil
}

// readState meets damage before the checksum at the file's end does, and a snapshot's reader trusts its input.
func readState(r io.Reader) (_ *state.State, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its state is damaged (%v)", cause)
		}
	}()
	return state.Restore(r)
}

func readHistory(r io.Reader, path string, last uint64) (err error) {
	store, err := history.Open(path, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	store.Expect(last)
	for {
		var page fetched
		err := wire.Read(r, maxRowsFrame, &page)
		if errors.Is(err, io.EOF) && store.Gap().Empty() {
			return nil
		} else if err != nil {
			return badBackup(err)
		}
		if slices.ContainsFunc(page.Rows, func(row state.Row) bool { return row.Job == nil }) {
			return badBackup(errors.New("its history is damaged"))
		}
		if err := store.Fill(page.Rows, page.Covered); err != nil {
			return err
		}
	}
}
