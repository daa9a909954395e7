package state

import (
	"skerry/job"
	"skerry/node/schema"
)

// maxAnswers bounds the calls that are remembered, which is minutes' worth at the highest rate.
// It is a count and not an age, so that a call can be repeated after an outage of any length.
const maxAnswers = 100_000

// Answer is what applying an entry has to tell its caller. Which fields are set depends on the entry.
type Answer struct {
	Error   *schema.Error  `json:"error,omitzero"`
	Job     job.ID         `json:"job,omitzero"`
	Step    job.StepID     `json:"step,omitzero"`
	Name    string         `json:"name,omitzero"` // This is a reservation's name.
	Changed schema.Changed `json:"changed,omitzero"`
}

// answeredCall is a call that was carried out, and the answer that it got.
type answeredCall struct {
	call   string
	answer *Answer
}

// answers remembers the latest calls that were carried out, so that a repeat of one changes nothing.
type answers struct {
	byCall map[string]*Answer
	// order has the oldest call first. Its elements are never overwritten, so a snapshot can use it without a copy.
	order []answeredCall
}

func (a *answers) remember(call string, answer Answer) {
	a.byCall[call] = &answer
	a.order = append(a.order, answeredCall{call, &answer})
	if len(a.order) > maxAnswers {
		delete(a.byCall, a.order[0].call)
		a.order = a.order[1:]
	}
}

// Answered finds the answer to a call that has already been carried out.
func (s *State) Answered(call string) (Answer, bool) {
	if answer := s.answers.byCall[call]; answer != nil {
		return *answer, true
	}
	return Answer{}, false
}
