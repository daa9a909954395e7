package state

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/schema"
)

// maxFrame bounds one frame of a snapshot, so that a damaged length cannot ask for all memory.
const maxFrame = 1 << 30

// snapshotFrame is each frame of a snapshot after the first, which is the Header.
// It holds one node, text, job, array, staged program, audit log, outbox, answer or the totals, or marks the end.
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
	// Staged is all that has come of a call's program, as one piece.
	Staged *Piece         `json:"staged,omitzero" format:"2"`
	Audit  *AuditLog      `json:"audit,omitzero" format:"2"`
	Outbox *OutboxCopy    `json:"outbox,omitzero" format:"2"`
	Totals *schema.Totals `json:"totals,omitzero" format:"2"`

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

// capture is the state at one moment. It holds only references to what never changes, so it is quick to take.
type capture struct {
	header       Header
	nodes        []*Node
	jobLists     [][]*job.Job
	scripts      map[job.ID]*internedProgram
	stepPrograms map[job.ID]map[job.StepID]*internedProgram
	signals      map[job.ID]runSignals
	arrays       []*storedArray
	staged       map[string][]byte
	auditLogs    []AuditLog
	outbox       OutboxCopy
	totals       schema.Totals
	answers      []answeredCall
}

// Snapshot captures the state. The function that it returns writes it out, and needs no lock.
// Equal states give equal frames in the same order.
func (s *State) Snapshot() func(io.Writer) error {
	c := &capture{
		header:       s.Header,
		nodes:        s.Nodes(),
		jobLists:     [][]*job.Job{s.Pending(), s.Booked(), s.Ended()},
		scripts:      maps.Clone(s.scripts),
		stepPrograms: map[job.ID]map[job.StepID]*internedProgram{},
		signals:      maps.Clone(s.signals),
		staged:       maps.Clone(s.staged),
		auditLogs:    s.AuditLogs(),
		outbox:       s.outbox.Copy(),
		totals:       s.Totals(),
		answers:      s.answers.order,
	}
	for id, programs := range s.stepPrograms {
		c.stepPrograms[id] = maps.Clone(programs)
	}
	for _, id := range slices.Sorted(maps.Keys(s.arrays)) {
		c.arrays = append(c.arrays, s.storedArray(id))
	}
	return c.write
}

func (s *State) storedArray(id job.ID) *storedArray {
	array := s.arrays[id]
	inFormat := NewPastResult(s.Format, true, array.failed.all())
	return &storedArray{
		ID:           id,
		Worst:        array.worst,
		Failures:     inFormat.Failures,
		Failed:       inFormat.Indexes,
		Submitted:    array.submitted,
		PathFailures: array.pathFailures,
	}
}

// longText is the length from which a text is found by its address, since hashing it for each job would take too long.
const longText = 1 << 10

// snapshotWriter numbers the texts that it has written.
type snapshotWriter struct {
	buffer *bufio.Writer
	// byValue has every text, and finds one that another user has too. byAddress has only the long ones.
	byValue   map[string]int
	byAddress map[*text]int
}

func (c *capture) write(to io.Writer) error {
	w := snapshotWriter{buffer: bufio.NewWriter(to), byValue: map[string]int{}, byAddress: map[*text]int{}}
	w.write(c.header)
	for _, n := range c.nodes {
		w.write(snapshotFrame{Node: n})
	}
	for _, j := range slices.Concat(c.jobLists...) {
		frame := snapshotFrame{Job: j, Signals: c.signals[j.ID]}
		if script := c.scripts[j.ID]; script != nil {
			frame.Programs = append(frame.Programs, w.numberTexts(job.BatchStep, script))
		}
		for _, step := range slices.Sorted(maps.Keys(c.stepPrograms[j.ID])) {
			frame.Programs = append(frame.Programs, w.numberTexts(step, c.stepPrograms[j.ID][step]))
		}
		w.write(frame)
	}
	for _, array := range c.arrays {
		w.write(snapshotFrame{Array: array})
	}
	for _, call := range slices.Sorted(maps.Keys(c.staged)) {
		w.write(snapshotFrame{Staged: &Piece{Call: call, Data: c.staged[call]}})
	}
	for _, log := range c.auditLogs {
		w.write(snapshotFrame{Audit: &log})
	}
	if c.outbox.LastNumber > 0 {
		w.write(snapshotFrame{Outbox: &c.outbox})
	}
	if c.totals.Partitions != nil {
		w.write(snapshotFrame{Totals: &c.totals})
	}
	for _, answered := range c.answers {
		w.write(snapshotFrame{Call: answered.call, Answer: answered.answer()})
	}
	w.write(snapshotFrame{End: true})
	return w.buffer.Flush()
}

func (w snapshotWriter) write(frame any) {
	_ = wire.Write(w.buffer, frame) // The buffer keeps its first error for Flush.
}

// numberTexts writes those of a program's texts that are new, and returns the program with their numbers.
func (w snapshotWriter) numberTexts(step job.StepID, program *internedProgram) storedProgram {
	stored := storedProgram{Step: step, Script: w.number(program.script), Rest: program.withoutTexts()}
	stored.Env = slices.Grow(stored.Env, len(program.env))
	for _, piece := range program.env {
		stored.Env = append(stored.Env, w.number(piece))
	}
	return stored
}

// number writes a text if it is new.
func (w snapshotWriter) number(t *text) int {
	if number, known := w.byAddress[t]; known {
		return number
	}
	number, written := w.byValue[t.value]
	if !written {
		number = len(w.byValue)
		w.byValue[t.value] = number
		w.write(snapshotFrame{Text: &t.value})
	}
	if len(t.value) >= longText {
		w.byAddress[t] = number
	}
	return number
}

// Restore reads a snapshot, and nothing past its end.
func Restore(from io.Reader) (*State, error) {
	s := New()
	err := wire.Read(from, maxFrame, &s.Header)
	if s.Format > schema.Format {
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
			s.pickWatches() // This needs every array whole.
			return nil
		case frame.Node != nil:
			s.storeNode(*frame.Node)
		case frame.Text != nil:
			texts = append(texts, *frame.Text)
		case frame.Job != nil:
			s.restoreJob(&frame, texts)
		case frame.Array != nil:
			s.restoreArray(frame.Array)
		case frame.Staged != nil:
			s.stagePiece(frame.Staged)
		case frame.Audit != nil:
			s.restoreAuditLog(frame.Audit)
		case frame.Outbox != nil:
			s.outbox.restore(frame.Outbox)
		case frame.Totals != nil:
			s.totals = *frame.Totals
		default:
			s.answers.remember(frame.Call, frame.Answer)
		}
	}
}

func (s *State) restoreJob(frame *snapshotFrame, texts []string) {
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
		s.keepProgram(frame.Job, stored.Step, program)
	}
	s.store(nil, frame.Job)
}

func (s *State) restoreArray(stored *storedArray) {
	array := s.arrayStateOf(stored.ID)
	array.worst = stored.Worst
	array.submitted = stored.Submitted
	array.pathFailures = stored.PathFailures
	inFormat := PastResult{Failures: stored.Failures, Indexes: stored.Failed}
	array.failed.include(inFormat.failures(), true)
}
