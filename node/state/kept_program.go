package state

// This file gives history what a rerun needs of a batch job's program.

import (
	"skerry/internal/wire"
	"skerry/job"
)

// KeptDigestBytes is how much of a SHA-256 digest names a text in history. Each owner's texts are kept apart, so
// nobody could gain by a collision.
const KeptDigestBytes = 16

// KeptProgram is a batch job's program as history keeps it. It never has the environment, which may hold keys.
// It is in two parts, because the jobs of a sweep have one script and different arguments.
type KeptProgram struct {
	Script KeptText `json:"script"`
	// Rest is the encoded job.Program without its script and environment.
	Rest KeptText `json:"rest"`
}

// KeptText is a text that many rows may have in common. A row may have the Digest alone, when the Value is stored or
// sent apart from it.
type KeptText struct {
	Digest string `json:"digest"`
	Value  string `json:"value,omitzero"`
}

// Texts returns the places of both parts.
func (k *KeptProgram) Texts() [2]*KeptText { return [...]*KeptText{&k.Script, &k.Rest} }

// Program puts the two values together.
func (k *KeptProgram) Program() (*job.Program, error) {
	program := new(job.Program)
	err := wire.Unmarshal([]byte(k.Rest.Value), program)
	program.Script = k.Script.Value
	return program, err
}

// keptProgramOf returns nil for a job without a script, and in format 1, whose rows must be the same on the voters
// of every release.
func (s *State) keptProgramOf(j *job.Job) *KeptProgram {
	p := s.scripts[j.ID]
	if p == nil || s.inFormat1() {
		return nil
	}
	return &KeptProgram{Script: p.script.kept(), Rest: p.rest.kept()}
}

func (t *text) kept() KeptText {
	if t.digest == nil {
		t.digest = new(digestOf(t))
	}
	return KeptText{Digest: (*t.digest)[:KeptDigestBytes], Value: t.value}
}

// ProgramWithoutEnvironment is Program for a batch script, as history would keep it. It returns nil if there is none.
func (s *State) ProgramWithoutEnvironment(id job.ID) *job.Program {
	stored := s.scripts[id]
	if stored == nil {
		return nil
	}
	program := stored.withoutTexts()
	program.Script = stored.script.value
	return program
}
