package state

import (
	"strings"
	"unique"

	"skerry/job"
)

// internedProgram holds a job.Program with its bulky parts interned. The jobs of a sweep
// have one script, and environments that differ in a variable or two.
type internedProgram struct {
	script unique.Handle[string]
	env    []unique.Handle[string]
	rest   *job.Program // This has no script and no environment.
}

// minPiece keeps an environment of many short variables from costing more in pieces than whole.
const minPiece = 256

// internPieces cuts an environment into pieces that other jobs may share. It cuts only between variables, so that
// the pieces after a longer value are soon the same again.
func internPieces(env string) (pieces []unique.Handle[string]) {
	for env != "" {
		end := min(minPiece, len(env))
		if next := strings.IndexByte(env[end:], 0); next >= 0 {
			end += next
		} else {
			end = len(env)
		}
		pieces = append(pieces, unique.Make(env[:end]))
		env = env[end:]
	}
	return pieces
}

// keepProgram stores what a step runs, until the step has ended or, for a script, until the job is forgotten.
func (s *State) keepProgram(id job.ID, step job.StepID, p job.Program) {
	stored := internedProgram{script: unique.Make(p.Script), env: internPieces(string(p.Env)), rest: &p}
	p.Script = ""
	p.Env = ""
	if s.programs[id] == nil {
		s.programs[id] = map[job.StepID]internedProgram{}
	}
	s.programs[id][step] = stored
}

// Program finds what a batch script or a live step runs, or returns nil.
func (s *State) Program(id job.ID, step job.StepID) *job.Program {
	stored, found := s.programs[id][step]
	if !found {
		return nil
	}
	p := *stored.rest
	pieces := make([]string, len(stored.env))
	for i, piece := range stored.env {
		pieces[i] = piece.Value()
	}
	p.Script = stored.script.Value()
	p.Env = job.Environ(strings.Join(pieces, ""))
	return &p
}
