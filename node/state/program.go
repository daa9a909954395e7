package state

// This file keeps what batch scripts and live steps run. The jobs of a sweep have one script, and environments that
// differ in a variable or two, so each user's texts are interned. The elements of an array share one program.

import (
	"crypto/sha256"
	"io"
	"iter"
	"strings"

	"skerry/internal/wire"
	"skerry/job"
)

// text is a string that is kept once for all of a user's programs. Its value never changes.
type text struct {
	value   string
	holders holders
	digest  *string // This is nil until it is first needed.
}

// internedProgram is a job.Program in interned texts. Which texts those are never changes.
type internedProgram struct {
	script *text
	env    []*text
	// rest is the encoded program without its script and environment.
	rest *text

	holders holders
	// ownBytes is what the program takes apart from its texts. That of a step includes the step itself.
	ownBytes  int
	envDigest *string // This is nil until it is first needed.
}

// envPieces cuts an environment into pieces that other jobs may share. It cuts only between variables, so that the
// pieces after a longer value are soon the same again, and it gives a long variable a piece of its own.
func envPieces(env job.Environ) iter.Seq[string] {
	// A job pays for a pointer to each piece, and for the piece that differs. This size keeps their sum near its least.
	pieceSize := 256
	for pieceSize*pieceSize < pointerBytes*len(env) {
		pieceSize *= 2
	}
	return func(yield func(string) bool) {
		start := 0
		end := 0
		for variable := range strings.SplitAfterSeq(string(env), "\x00") {
			if end > start && max(end-start, len(variable)) >= pieceSize {
				if !yield(string(env[start:end])) {
					return
				}
				start = end
			}
			end += len(variable)
		}
		if end > start {
			yield(string(env[start:end]))
		}
	}
}

// cutProgram makes a program from the texts that textOf gives for its parts.
func cutProgram(p job.Program, textOf func(string) *text) *internedProgram {
	program := &internedProgram{script: textOf(p.Script)}
	for piece := range envPieces(p.Env) {
		program.env = append(program.env, textOf(piece))
	}
	program.env = append([]*text(nil), program.env...) // Growing has left up to half of the list unused.
	p.Script = ""
	p.Env = ""
	program.rest = textOf(string(wire.Marshal(p)))
	program.ownBytes = programOverhead + pointerBytes*len(program.env)
	return program
}

// texts lists all of a program's texts.
func (p *internedProgram) texts() []*text { return append([]*text{p.script, p.rest}, p.env...) }

// withoutTexts returns the program without its script and environment.
func (p *internedProgram) withoutTexts() *job.Program {
	program := new(job.Program)
	_ = wire.Unmarshal([]byte(p.rest.value), program) // This process encoded it.
	return program
}

// intern finds or adds a text. One that is added must then be held, or it would stay for good.
func (a *userState) intern(value string) *text {
	if known := a.texts[value]; known != nil {
		return known
	}
	added := &text{value: strings.Clone(value)} // A piece would otherwise keep its whole environment alive.
	a.texts[added.value] = added
	return added
}

// keepProgram stores what a step runs, until the step has ended or, for a script, until the job is forgotten.
// A script must be kept before its job is first stored, since it is counted with the job's record.
func (s *State) keepProgram(j *job.Job, step job.StepID, p job.Program) {
	owner := s.userStateOf(j.User.UID)
	program := cutProgram(p, owner.intern)
	if step == job.BatchStep {
		s.scripts[j.ID] = program
		return
	}
	program.ownBytes += StepBytes(j.Step(step))
	owner.holdProgram(program, queuedJobs, +1)
	s.dropStepProgram(j, step)
	if s.stepPrograms[j.ID] == nil {
		s.stepPrograms[j.ID] = map[job.StepID]*internedProgram{}
	}
	s.stepPrograms[j.ID][step] = program
}

// shareScript gives a new record of an array the script of the record that it comes from.
func (s *State) shareScript(from, to job.ID) {
	if script := s.scripts[from]; script != nil {
		s.scripts[to] = script
	}
}

// dropStepProgram lets go of an ended step's program. A script stays, since a requeue needs it again.
func (s *State) dropStepProgram(j *job.Job, step job.StepID) {
	program := s.stepPrograms[j.ID][step]
	if program == nil {
		return
	}
	s.userStateOf(j.User.UID).holdProgram(program, queuedJobs, -1)
	delete(s.stepPrograms[j.ID], step)
	if len(s.stepPrograms[j.ID]) == 0 {
		delete(s.stepPrograms, j.ID)
	}
}

func (s *State) findProgram(id job.ID, step job.StepID) *internedProgram {
	if step == job.BatchStep {
		return s.scripts[id]
	}
	return s.stepPrograms[id][step]
}

// Program finds what a batch script or a live step runs, or returns nil.
func (s *State) Program(id job.ID, step job.StepID) *job.Program {
	stored := s.findProgram(id, step)
	if stored == nil {
		return nil
	}
	pieces := make([]string, len(stored.env))
	for i, piece := range stored.env {
		pieces[i] = piece.value
	}
	p := stored.withoutTexts()
	p.Script = stored.script.value
	p.Env = job.Environ(strings.Join(pieces, ""))
	return p
}

// TextSummary names a script or an environment by its SHA-256 digest, and gives its length.
type TextSummary struct {
	Digest string
	Bytes  int
}

// ProgramSummary is what the leader needs in order to decide when to send a program, and which parts of it.
type ProgramSummary struct {
	Script, Env TextSummary
	OtherBytes  int
}

// SummarizeProgram describes what Program would return, without putting it together. It is zero if there is none.
func (s *State) SummarizeProgram(id job.ID, step job.StepID) ProgramSummary {
	p := s.findProgram(id, step)
	if p == nil {
		return ProgramSummary{}
	}
	if p.script.digest == nil {
		p.script.digest = new(digestOf(p.script))
	}
	if p.envDigest == nil {
		p.envDigest = new(digestOf(p.env...))
	}
	summary := ProgramSummary{
		Script:     TextSummary{Digest: *p.script.digest, Bytes: len(p.script.value)},
		Env:        TextSummary{Digest: *p.envDigest},
		OtherBytes: len(p.rest.value),
	}
	for _, piece := range p.env {
		summary.Env.Bytes += len(piece.value)
	}
	return summary
}

func digestOf(pieces ...*text) string {
	hash := sha256.New()
	for _, piece := range pieces {
		_, _ = io.WriteString(hash, piece.value) // A hash takes every write.
	}
	return string(hash.Sum(nil))
}
