package history

// This file gives rows their programs back: for a user who asks for one, and for the rows that go to another replica
// or to a backup.

import (
	"errors"
	"slices"

	"skerry/job"
	"skerry/node/state"
)

// These say why history has no program for a run.
var (
	ErrNeverKept = errors.New("its script was never kept")
	ErrDropped   = errors.New("its script has been dropped")
)

// Program returns what a run in history ran, without its environment. Like Query, it waits a little for a repair.
func (s *Store) Program(run job.Run) (*job.Program, error) {
	var kept *state.KeptProgram
	err := s.readWhole(func(v view) error {
		return v.file.read(func(b buckets) (err error) {
			kept, err = v.keptProgram(b, run)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return kept.Program()
}

// keptProgram returns a copy of a run's program that has both of its values.
func (v view) keptProgram(b buckets, run job.Run) (*state.KeptProgram, error) {
	row, err := v.rowOf(b, run)
	if err != nil {
		return nil, err
	}
	if textsOf(row) == nil {
		return nil, ErrNeverKept
	}
	kept := *row.Program
	for _, text := range kept.Texts() {
		if text.Value != "" {
			continue
		}
		key := textKeyOf(row, text)
		stored, err := b.findText(key)
		if err != nil {
			return nil, err
		}
		if stored == nil {
			return nil, ErrDropped
		}
		text.Value, err = b.readText(key, *stored)
		if err != nil {
			return nil, err
		}
	}
	return &kept, nil
}

// rowOf finds the latest row of a run, in memory or in the file.
func (v view) rowOf(b buckets, run job.Run) (state.Row, error) {
	for _, row := range slices.Backward(v.unflushed) {
		if row.Job.Run() == run {
			return row, nil
		}
	}
	var number uint64
	key := pack(uint64(run.Job), uint64(run.Attempt))
	err := b.runs.scan(key, key, func(_, value []byte) bool {
		number = unpack(value, 0)
		return false
	})
	if err != nil {
		return state.Row{}, err
	}
	if number == 0 {
		return state.Row{}, ErrDropped // The row has just been pruned.
	}
	row, _, err := b.readRow(number)
	return row, err
}

// withoutValues returns a row as the rows bucket holds it, with only the digests of its texts.
func withoutValues(row state.Row) state.Row {
	if row.Program != nil {
		row.Program = new(*row.Program)
		for _, text := range row.Program.Texts() {
			text.Value = ""
		}
	}
	return row
}

// maxBatchTextBytes ends a batch of rows, as maxBatchBytes does. It has room for a few of the largest programs.
const maxBatchTextBytes = 16 << 20

// textPacker puts texts into one batch of rows that is to leave the store. A text goes once for each batch at most,
// and not at all if a later batch of the same range will bring it.
type textPacker struct {
	wanted Range
	// sent has the texts that the batch has, which take so many bytes.
	sent  map[textKey]bool
	bytes int
	// lastRowHas remembers what goesLater has read.
	lastRowHas map[textKey]bool
}

func newTextPacker(wanted Range) *textPacker {
	return &textPacker{wanted: wanted, sent: map[textKey]bool{}, lastRowHas: map[textKey]bool{}}
}

func (p *textPacker) full() bool { return p.bytes > maxBatchTextBytes }

// packFromFile gives values to a row that has just been read from the file.
func (p *textPacker) packFromFile(b buckets, row state.Row) error {
	for _, text := range textsOf(row) {
		key := textKeyOf(row, text)
		// Checking the group of each row's digest would take longer than all the rest. Verify finds a lost one.
		value, found := b.digests.get([]byte(key))
		if !found || p.sent[key] {
			continue
		}
		stored := unpackStoredText(value)
		if p.goesLater(b, row, key, stored.lastRow) {
			continue
		}
		var err error
		text.Value, err = b.readText(key, stored)
		if err != nil {
			return err
		}
		p.sent[key] = true
		p.bytes += len(text.Value)
	}
	return nil
}

// goesLater reports whether a text's last row is still to come. The row itself is read, since a rewind may have given
// its number to another.
func (p *textPacker) goesLater(b buckets, row state.Row, key textKey, lastRow uint64) bool {
	if lastRow <= row.Number || !p.wanted.contains(lastRow) {
		return false
	}
	isLater, known := p.lastRowHas[key]
	if !known {
		last, isRow := decodeRow(b.rows.Get(pack(lastRow)))
		hasKey := func(text *state.KeptText) bool { return textKeyOf(last, text) == key }
		isLater = isRow && slices.ContainsFunc(textsOf(last), hasKey)
		p.lastRowHas[key] = isLater
	}
	return isLater
}

// packFromMemory returns a copy of an unflushed row, with the values that the batch does not have yet.
func (p *textPacker) packFromMemory(row state.Row) state.Row {
	packed := withoutValues(row)
	for i, text := range textsOf(row) {
		if key := textKeyOf(row, text); !p.sent[key] && text.Value != "" {
			p.sent[key] = true
			packed.Program.Texts()[i].Value = text.Value
		}
	}
	return packed
}

// maxBackloggedTextBytes bounds the texts that wait in memory while the file cannot be written.
const maxBackloggedTextBytes = 64 << 20

// withinBacklog returns a new row as it is to wait for a flush. The caller holds s.mu.
func (s *Store) withinBacklog(row state.Row) state.Row {
	if !s.lastWriteFailed {
		return row // The next flush is a second away, and the state has held all of these texts at once.
	}
	for _, text := range textsOf(row) {
		s.backloggedBytes += len(text.Value)
	}
	if s.backloggedBytes > maxBackloggedTextBytes {
		return withoutValues(row)
	}
	return row
}
