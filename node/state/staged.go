package state

// The log reaches the voters in order, so on a slow link one large entry holds up all that follow it. A large program
// therefore comes ahead of its submission or step, in pieces, which the state keeps until that entry uses them.
// The leader bounds what is staged, and a new term drops it all.

import (
	"errors"
	"slices"

	"skerry/internal/wire"
	"skerry/job"
)

// Piece is a part of the encoded program of a call.
type Piece struct {
	Call string `json:"call"`
	// Offset is where the data belongs. A piece at 0 begins the program anew.
	Offset int    `json:"offset,omitzero"`
	Data   []byte `json:"data"`
}

// stagePiece ignores a piece that does not follow the last one. The program is then short when it is needed.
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

// withStagedProgram returns a copy of an entry with its program in place, and drops the pieces.
func (s *State) withStagedProgram(entry *Entry) (*Entry, error) {
	encoded := s.staged[entry.Call]
	if len(encoded) != entry.StagedBytes {
		return nil, errors.New("pieces of its program are missing")
	}
	var program job.Program
	if err := wire.Unmarshal(encoded, &program); err != nil {
		return nil, errors.New("its program cannot be read")
	}
	delete(s.staged, entry.Call)

	whole := *entry
	if entry.Submitted != nil {
		whole.Submitted = new(*entry.Submitted)
		whole.Submitted.Program = &program
	}
	if entry.StepCreated != nil {
		whole.StepCreated = new(*entry.StepCreated)
		whole.StepCreated.Program = program
	}
	return &whole, nil
}
