package state

// The log reaches the voters in order, so on a slow link one large entry holds up all that follow it. The bulk of a
// large submission or step therefore comes ahead of it, in pieces, which the state keeps until that entry uses them.
// The leader bounds what is staged, and a new term drops it all.

import (
	"errors"
	"slices"

	"skerry/internal/wire"
	"skerry/job"
)

// Piece is a part of the encoded Bulk of a call.
type Piece struct {
	Call string `json:"call"`
	// Offset is where the data belongs. A piece at 0 begins anew.
	Offset int    `json:"offset,omitzero"`
	Data   []byte `json:"data"`
}

// stagePiece ignores a piece that does not follow the last one. The bulk is then short when it is needed.
func (s *State) stagePiece(piece *Piece) {
	switch piece.Offset {
	case 0:
		s.staged[piece.Call] = slices.Clone(piece.Data)
	case len(s.staged[piece.Call]):
		s.staged[piece.Call] = append(s.staged[piece.Call], piece.Data...)
	}
}

// HasStaged reports whether the state keeps any piece for a call.
func (s *State) HasStaged(call string) bool {
	_, found := s.staged[call]
	return found
}

// Bulk is the parts of a submission or of a new step that a user can make large.
type Bulk struct {
	Program *job.Program `json:"program,omitzero"`
	// Request and Array belong to a submission. They can have long lists of nodes, conditions and ranges.
	Request job.Request `json:"request,omitzero"`
	Array   *job.Array  `json:"array,omitzero"`
	// Step lists every rank.
	Step job.Step `json:"step,omitzero"`
}

// SplitBulk returns a copy of a submission's or a new step's entry that lacks its bulk, and the bulk.
func SplitBulk(entry Entry) (rest Entry, bulk Bulk) {
	if whole := entry.Submitted; whole != nil {
		bulk = Bulk{Program: whole.Program, Request: whole.Job.Request, Array: whole.Job.Array}
	}
	if whole := entry.StepCreated; whole != nil {
		bulk = Bulk{Program: &whole.Program, Step: whole.Step}
	}
	return withBulk(entry, Bulk{}), bulk
}

// withBulk returns a copy of an entry whose bulk is replaced.
func withBulk(entry Entry, bulk Bulk) Entry {
	if entry.Submitted != nil {
		entry.Submitted = new(*entry.Submitted)
		entry.Submitted.Program = bulk.Program
		entry.Submitted.Job.Request = bulk.Request
		entry.Submitted.Job.Array = bulk.Array
	}
	if entry.StepCreated != nil {
		entry.StepCreated = &NewStep{Run: entry.StepCreated.Run, Step: bulk.Step}
		set(&entry.StepCreated.Program, bulk.Program)
	}
	return entry
}

// withStagedBulk returns a copy of an entry with its bulk in place, and drops the pieces.
// It returns any other entry as it is.
func (s *State) withStagedBulk(entry *Entry) (*Entry, error) {
	if entry.StagedBytes == 0 {
		return entry, nil
	}
	encoded := s.staged[entry.Call]
	if len(encoded) != entry.StagedBytes {
		return nil, errors.New("some of its pieces are missing")
	}
	var bulk Bulk
	if err := wire.Unmarshal(encoded, &bulk); err != nil {
		return nil, errors.New("its pieces cannot be read")
	}
	delete(s.staged, entry.Call)
	return new(withBulk(*entry, bulk)), nil
}
