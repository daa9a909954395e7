package state

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unique"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

// maxFrame bounds one frame of a snapshot, so that a damaged length cannot ask for all memory.
const maxFrame = 1 << 30

// snapshotFrame is each frame of a snapshot after the first, which is the Header.
// It holds one node, text, job, array or answer, or else marks the end.
type snapshotFrame struct {
	Node *Node `json:"node,omitzero"`
	// Text is a script or a piece of an environment. Each is written once, and programs refer to it by its number,
	// counted from 0.
	Text *string `json:"text,omitzero"`

	// Programs and Signals belong to Job.
	Job      *job.Job        `json:"job,omitzero"`
	Programs []storedProgram `json:"programs,omitzero"`
	Signals  runSignals      `json:"signals,omitzero" format:"2"`

	Array *storedArray `json:"array,omitzero"`

	// Answer is the one that Call was given.
	Call   string `json:"call,omitzero"`
	Answer Answer `json:"answer,omitzero"`

	End bool `json:"end,omitzero"`
}

// storedProgram is an internedProgram, with the numbers of its texts.
type storedProgram struct {
	Step   job.StepID   `json:"step"`
	Script int          `json:"script,omitzero"`
	Env    []int        `json:"env,omitzero"`
	Rest   *job.Program `json:"rest"`

	// interned holds the texts until they are numbered, as the snapshot is written.
	interned internedProgram
}

// storedArray is the part of an arrayState that cannot be derived from its records.
type storedArray struct {
	ID    job.ID   `json:"id"`
	Worst *job.Job `json:"worst,omitzero"`
	// Failures is the elements that ended badly. In format 1 they are listed one by one, as Failed.
	Failures     job.Indexes    `json:"failures,omitzero" format:"2"`
	Failed       []int          `json:"failed,omitzero"`
	Submitted    job.Indexes    `json:"submitted,omitzero" format:"2"`
	PathFailures map[string]int `json:"path_failures,omitzero" format:"2"`
}

// Snapshot captures the state. The function that it returns writes it out, and needs no lock.
// Equal states give equal frames in the same order.
func (s *State) Snapshot() func(io.Writer) error {
	header := s.Header
	var frames []snapshotFrame
	for _, n := range s.Nodes() {
		frames = append(frames, snapshotFrame{Node: n})
	}
	for _, j := range slices.Concat(s.Pending(), s.Booked(), s.Ended()) {
		frame := snapshotFrame{Job: j, Signals: s.signals[j.ID]}
		for step, program := range s.programs[j.ID] {
			frame.Programs = append(frame.Programs, storedProgram{Step: step, Rest: program.rest, interned: program})
		}
		frames = append(frames, frame)
	}
	for _, id := range slices.Sorted(maps.Keys(s.arrays)) {
		frames = append(frames, snapshotFrame{Array: s.storedArray(id)})
	}
	for _, call := range s.answers.order {
		frames = append(frames, snapshotFrame{Call: call, Answer: s.answers.byCall[call]})
	}
	frames = append(frames, snapshotFrame{End: true})
	return func(w io.Writer) error { return writeSnapshot(w, header, frames) }
}

func (s *State) storedArray(id job.ID) *storedArray {
	array := s.arrays[id]
	inFormat := NewPastResult(s.Format, true, array.failed.ranges())
	return &storedArray{
		ID:           id,
		Worst:        array.worst,
		Failures:     inFormat.Failures,
		Failed:       inFormat.Indexes,
		Submitted:    array.submitted,
		PathFailures: array.pathFailures,
	}
}

// snapshotWriter numbers the texts that it has written.
type snapshotWriter struct {
	buffer  *bufio.Writer
	numbers map[unique.Handle[string]]int
}

func writeSnapshot(to io.Writer, header Header, frames []snapshotFrame) error {
	w := snapshotWriter{buffer: bufio.NewWriter(to), numbers: map[unique.Handle[string]]int{}}
	w.write(header)
	for _, frame := range frames {
		frame.Programs = w.numberTexts(frame.Programs)
		w.write(frame)
	}
	return w.buffer.Flush()
}

func (w snapshotWriter) write(frame any) {
	_ = wire.Write(w.buffer, frame) // The buffer keeps its first error for Flush.
}

// numberTexts returns a sorted copy of the programs, so that the numbers take memory only until they are written.
func (w snapshotWriter) numberTexts(programs []storedProgram) []storedProgram {
	programs = slices.Clone(programs)
	slices.SortFunc(programs, func(a, b storedProgram) int { return cmp.Compare(a.Step, b.Step) })
	for i := range programs {
		program := &programs[i]
		program.Script = w.number(program.interned.script)
		for _, piece := range program.interned.env {
			program.Env = append(program.Env, w.number(piece))
		}
	}
	return programs
}

// number writes a text if it is new.
func (w snapshotWriter) number(text unique.Handle[string]) int {
	if _, written := w.numbers[text]; !written {
		w.numbers[text] = len(w.numbers)
		w.write(snapshotFrame{Text: new(text.Value())})
	}
	return w.numbers[text]
}

// Restore reads a snapshot, and nothing past its end.
func Restore(from io.Reader) (*State, error) {
	s := New()
	err := wire.Read(from, maxFrame, &s.Header)
	if s.Format > api.Format {
		return nil, newerFormat(s.Format)
	}
	if err == nil {
		err = s.restoreFrames(from)
	}
	if err != nil {
		return nil, fmt.Errorf("reading a snapshot of the state: %w", err)
	}
	return s, nil
}

func (s *State) restoreFrames(from io.Reader) error {
	var texts []string
	for {
		var frame snapshotFrame
		if err := wire.Read(from, maxFrame, &frame); err != nil {
			return err
		}
		switch {
		case frame.End:
			return nil
		case frame.Node != nil:
			s.storeNode(*frame.Node)
		case frame.Text != nil:
			texts = append(texts, *frame.Text)
		case frame.Job != nil:
			s.restoreJob(&frame, texts)
		case frame.Array != nil:
			s.restoreArray(frame.Array)
		default:
			s.answers.remember(frame.Call, frame.Answer)
		}
	}
}

func (s *State) restoreJob(frame *snapshotFrame, texts []string) {
	s.store(nil, frame.Job)
	if frame.Signals.Last > 0 {
		s.signals[frame.Job.ID] = frame.Signals
	}
	for _, stored := range frame.Programs {
		var env strings.Builder
		for _, piece := range stored.Env {
			env.WriteString(texts[piece])
		}
		program := *stored.Rest
		program.Script = texts[stored.Script]
		program.Env = job.Environ(env.String())
		s.keepProgram(frame.Job.ID, stored.Step, program)
	}
}

func (s *State) restoreArray(stored *storedArray) {
	array := s.arrayStateOf(stored.ID)
	array.worst = stored.Worst
	array.submitted = stored.Submitted
	array.pathFailures = stored.PathFailures
	inFormat := PastResult{Failures: stored.Failures, Indexes: stored.Failed}
	array.failed.add(inFormat.failures())
}
