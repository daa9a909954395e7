package state

import (
	"reflect"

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
	call string
	// Nearly all calls are submissions, whose answer is a job's id alone. Only another answer is kept whole.
	job   job.ID
	whole *Answer
}

func (c answeredCall) answer() Answer {
	if c.whole != nil {
		return *c.whole
	}
	return Answer{Job: c.job}
}

// answers remembers the latest calls that were carried out, so that a repeat of one changes nothing.
type answers struct {
	// order has the oldest call first. Its elements are never overwritten, so a snapshot can use it without a copy.
	order []answeredCall
	// dropped counts the calls that have left order, and byCall has the number of calls before each one.
	dropped int
	byCall  map[string]int
}

func (a *answers) remember(call string, answer Answer) {
	answered := answeredCall{call: call, job: answer.Job}
	if !reflect.DeepEqual(answer, answered.answer()) {
		answered.whole = new(answer)
	}
	a.byCall[call] = a.dropped + len(a.order)
	a.order = append(a.order, answered)
	if len(a.order) > maxAnswers {
		delete(a.byCall, a.order[0].call)
		a.order = a.order[1:]
		a.dropped++
	}
}

// Answered finds the answer to a call that has already been carried out.
func (s *State) Answered(call string) (Answer, bool) {
	number, found := s.answers.byCall[call]
	if !found {
		return Answer{}, false
	}
	return s.answers.order[number-s.answers.dropped].answer(), true
}
