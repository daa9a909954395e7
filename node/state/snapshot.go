package state

import (
	"bufio"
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

// A snapshot is a frame with the Header, and then a frame for each record.
type record struct {
	Node     *Node           `json:"node,omitzero"`
	Text     *string         `json:"text,omitzero"` // A script or a piece of an environment, numbered from 0 and written once.
	Job      *job.Job        `json:"job,omitzero"`
	Programs []storedProgram `json:"programs,omitzero"`           // Of Job.
	Signals  signals         `json:"signals,omitzero" format:"2"` // Of Job.
	Array    *storedTally    `json:"array,omitzero"`
	Call     string          `json:"call,omitzero"`
	Answer   Answer          `json:"answer,omitzero"` // To Call.
	End      bool            `json:"end,omitzero"`
}

type storedProgram struct {
	Step   job.StepID   `json:"step"`
	Script int          `json:"script,omitzero"`
	Env    []int        `json:"env,omitzero"`
	Rest   *job.Program `json:"rest"`

	kept program
}

type storedTally struct {
	ID    job.ID   `json:"id"`
	Worst *job.Job `json:"worst,omitzero"`
	// Failures is the elements that ended badly. In format 1 they are listed one by one, as Failed.
	Failures     job.Indexes    `json:"failures,omitzero" format:"2"`
	Failed       []int          `json:"failed,omitzero"`
	Submitted    job.Indexes    `json:"submitted,omitzero" format:"2"`
	PathFailures map[string]int `json:"path_failures,omitzero" format:"2"`
}

const maxRecord = 1 << 30

// Snapshot captures the state. The function that it returns writes it out, and needs no lock.
// Equal states give equal records in the same order.
func (s *State) Snapshot() func(io.Writer) error {
	header := s.Header
	var records []record
	for _, n := range s.Nodes() {
		records = append(records, record{Node: n})
	}
	for _, j := range slices.Concat(s.Pending(), s.Booked(), s.Ended()) {
		r := record{Job: j, Signals: s.signals[j.ID]}
		for step, p := range s.programs[j.ID] {
			r.Programs = append(r.Programs, storedProgram{Step: step, Rest: p.rest, kept: p})
		}
		records = append(records, r)
	}
	for _, id := range slices.Sorted(maps.Keys(s.arrays)) {
		t := s.arrays[id]
		past := NewPastResult(s.Format, true, t.failed.ranges())
		stored := &storedTally{
			ID: id, Worst: t.worst, Failures: past.Failures, Failed: past.Indexes, Submitted: t.submitted, PathFailures: t.pathFailures,
		}
		records = append(records, record{Array: stored})
	}
	for _, call := range s.answers.order {
		records = append(records, record{Call: call, Answer: s.answers.byID[call]})
	}
	return func(w io.Writer) error { return writeSnapshot(w, header, append(records, record{End: true})) }
}

func writeSnapshot(to io.Writer, header Header, records []record) error {
	w := bufio.NewWriter(to)
	write := func(v any) { _ = wire.Write(w, v) } // The buffer keeps its first error for Flush.
	numbers := map[unique.Handle[string]]int{}
	number := func(text unique.Handle[string]) int {
		if _, written := numbers[text]; !written {
			numbers[text] = len(numbers)
			write(record{Text: new(text.Value())})
		}
		return numbers[text]
	}
	write(header)
	for _, r := range records {
		slices.SortFunc(r.Programs, func(a, b storedProgram) int { return int(a.Step - b.Step) })
		r.Programs = slices.Clone(r.Programs) // So that the numbers are not kept once they are written.
		for i := range r.Programs {
			p := &r.Programs[i]
			p.Script = number(p.kept.script)
			for _, piece := range p.kept.env {
				p.Env = append(p.Env, number(piece))
			}
		}
		write(r)
	}
	return w.Flush()
}

// Restore reads a snapshot, and nothing past its end.
func Restore(from io.Reader) (*State, error) {
	s := New()
	err := wire.Read(from, maxRecord, &s.Header)
	if s.Format > api.Format {
		return nil, newerFormat(s.Format)
	}
	var texts []string
	for err == nil {
		var r record
		err = wire.Read(from, maxRecord, &r)
		switch {
		case err != nil:
		case r.End:
			return s, nil
		case r.Node != nil:
			s.storeNode(*r.Node)
		case r.Text != nil:
			texts = append(texts, *r.Text)
		case r.Job != nil:
			s.store(nil, r.Job)
			if r.Signals.Last > 0 {
				s.signals[r.Job.ID] = r.Signals
			}
			for _, p := range r.Programs {
				var env strings.Builder
				for _, piece := range p.Env {
					env.WriteString(texts[piece])
				}
				p.Rest.Script = texts[p.Script]
				p.Rest.Env = job.Environ(env.String())
				s.keepProgram(r.Job.ID, p.Step, *p.Rest)
			}
		case r.Array != nil:
			t := s.tallyOf(r.Array.ID)
			t.worst = r.Array.Worst
			t.submitted = r.Array.Submitted
			t.pathFailures = r.Array.PathFailures
			t.failed.add(PastResult{Failures: r.Array.Failures, Indexes: r.Array.Failed}.failures())
		default:
			s.answers.remember(r.Call, r.Answer)
		}
	}
	return nil, fmt.Errorf("reading a snapshot of the state: %w", err)
}
