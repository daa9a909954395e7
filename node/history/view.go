package history

import "skerry/node/state"

// view is what a reader needs of the store, taken at one moment so that it can read without the store's locks.
// Some of its unflushed rows may reach the file meanwhile, so a reader can meet a row in both places.
type view struct {
	file      *file
	meta      metadata
	unflushed []state.Row
	// isFilling says that some unflushed rows are from a gap, and so may be older than those of the file.
	isFilling bool
}

// view returns what there is to read. It waits for a flush only if the file cannot be read without one.
func (s *Store) view() (view, error) {
	s.mu.Lock()
	v := view{file: s.file, meta: s.meta, unflushed: s.unflushed, isFilling: s.isFilling}
	isRewound := s.rewoundTo != nil
	s.mu.Unlock()
	if isRewound || v.file.knownDamage() != nil {
		return s.flushedView()
	}
	return v, nil
}

// flushedView flushes the store, which also replaces a damaged file, and returns what there is to read.
func (s *Store) flushedView() (view, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	flushErr := s.flushLocked(nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rewoundTo != nil {
		return view{}, flushErr // The file still has rows that were dropped, so it must not be read.
	}
	// Any other failure leaves the rows readable in memory, and the periodic flush reports it.
	return view{file: s.file, meta: s.meta, unflushed: s.unflushed, isFilling: s.isFilling}, nil
}

// One read returns a batch of rows that ends at either of these bounds, so that memory and the length of a
// transaction do not grow with history. Other users' reads wait for a batch, so it is small.
const (
	maxBatchRows  = 1000
	maxBatchBytes = 1 << 20
)

// batchSize counts the rows that one read has taken.
type batchSize struct {
	rows  int
	bytes int
}

func (b *batchSize) add(storedSize int) {
	b.rows++
	b.bytes += storedSize
}

func (b *batchSize) full() bool { return b.rows >= maxBatchRows || b.bytes > maxBatchBytes }
