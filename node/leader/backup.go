package leader

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"skerry/job/wire"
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

func (r *Replica) writeBackup(to io.Writer, term *consensus.Term) error {
	r.mu.Lock()
	header := backupHeader{Format: r.state.Format, Cluster: term.Cluster, Epoch: term.Epoch, Index: r.index}
	snapshot, left := r.state.Snapshot(), history.Range{Last: r.state.LastRow}
	r.mu.Unlock()
	w := gzip.NewWriter(to)
	err := errors.Join(wire.Write(w, header), snapshot(w))
	for err == nil && !left.Empty() {
		var page fetched
		if page.Rows, page.Covered, err = r.history.Load().Rows(left); err == nil {
			left.After, err = page.Covered.Last, wire.Write(w, page)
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
	// History is built aside, so that a bad file changes nothing.
	aside := historyPath(dir) + ".recovered"
	if err := os.RemoveAll(aside); err != nil {
		return consensus.Recovery{}, err
	}
	b, err := readBackup(backup, aside)
	if err != nil && !errors.Is(err, errNewerBackup) {
		err = fmt.Errorf("the file is not a whole backup made by `skerry backup`: %w", err)
	}
	if err != nil {
		return consensus.Recovery{}, errors.Join(err, os.RemoveAll(aside))
	}
	recovery, err := consensus.Recover(dir, b)
	if err != nil {
		return recovery, errors.Join(err, os.RemoveAll(aside))
	}
	if err := os.Rename(historyPath(dir), historyPath(dir)+".before-recovery"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return recovery, err
	}
	return recovery, os.Rename(aside, historyPath(dir))
}

var errNewerBackup = errors.New("a newer release made the backup")

func readBackup(from io.Reader, historyFile string) (_ *consensus.Backup, err error) {
	unzipped, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	r := bufio.NewReader(unzipped)
	var header backupHeader
	if err := wire.Read(r, 1<<10, &header); err != nil {
		return nil, err
	}
	if header.Format > api.Format {
		return nil, fmt.Errorf("%w: it is in format %d, and this skerry reads up to %d; upgrade skerry", errNewerBackup, header.Format, api.Format)
	}
	var snapshot bytes.Buffer
	if _, err := state.Restore(io.TeeReader(r, &snapshot)); err != nil {
		return nil, err
	}
	store, err := history.Open(historyFile)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	for {
		var page fetched
		if err := wire.Read(r, maxRowsFrame, &page); errors.Is(err, io.EOF) {
			return &consensus.Backup{Snapshot: &snapshot, Index: header.Index, Cluster: header.Cluster, Epoch: header.Epoch}, nil
		} else if err != nil {
			return nil, err
		}
		store.Expect(page.Covered.Last)
		if err := store.Fill(page.Rows, page.Covered); err != nil {
			return nil, err
		}
	}
}
