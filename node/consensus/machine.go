package consensus

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// machine is the caller's Machine as raft sees it.
type machine struct{ r *replica }

// stamp names the term and the Commit that an entry came from.
func stamp(term, serial uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, term), serial)
}

func readStamp(data []byte) (term, serial uint64) {
	term, n := binary.Uvarint(data)
	serial, _ = binary.Uvarint(data[max(n, 0):])
	return term, serial
}

func (m machine) Apply(entry *raft.Log) any {
	number, serial := readStamp(entry.Extensions)
	if number != entry.Term {
		return nil // It was decided in one term and reached raft in a later one, when the state may have moved on.
	}
	if m.r.sync(entry.Index) != nil {
		return nil
	}
	term := m.r.leading.Load()
	own := term != nil && term.Number == number
	if own {
		m.r.awaitSecondCopy(term.ctx, entry.Index)
	}
	if m.r.ctx.Err() != nil {
		return nil
	}
	result := m.r.member.config.FSM.Apply(entry.Index, entry.Data)
	if own {
		term.complete(serial, result)
	}
	return nil
}

func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	// A stopped replica has skipped entries, and the log may have to carry on from this.
	last, _ := m.r.storage.log.LastIndex()
	if err := errors.Join(m.r.sync(last), context.Cause(m.r.ctx)); err != nil {
		return nil, err
	}
	m.r.logBytes.Store(0)
	return snapshot(m.r.member.config.FSM.Snapshot()), nil
}

func (m machine) Restore(content io.ReadCloser) error {
	err := m.r.member.config.FSM.Restore(bufio.NewReader(content))
	if err != nil {
		m.r.abort(err)
	}
	return err
}

type snapshot func(io.Writer) error

func (write snapshot) Persist(sink raft.SnapshotSink) error {
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
