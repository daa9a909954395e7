package state

import (
	"fmt"
	"slices"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

// Answer is what an entry's caller is told.
type Answer struct {
	Error   *api.Error  `json:"error,omitzero"`
	Job     job.ID      `json:"job,omitzero"`
	Step    job.StepID  `json:"step,omitzero"`
	Name    string      `json:"name,omitzero"` // Of a reservation.
	Changed api.Changed `json:"changed,omitzero"`
}

// Effects is what an entry changed. Acting on it is the leader's separate step.
type Effects struct {
	Answer  Answer
	Changes []Change
	Rows    []Row
	// Cluster is set when nodes, settings or reservations changed.
	Cluster bool
}

// Change is a job before and after. Old is nil for a new job, and New for a forgotten one.
type Change struct{ Old, New *job.Job }

// Row is an ended run, for history. A later row of the same run corrects an earlier one.
type Row struct {
	Number uint64   `json:"number"`
	Rerun  bool     `json:"rerun,omitzero"` // Another run of the job followed.
	Job    *job.Job `json:"job"`
}

// Decode reads an entry of the log. An event or a field that this release does not know is an
// error, since a voter that skipped it would no longer agree with the others.
func Decode(data []byte) (*Entry, error) {
	e := new(Entry)
	err := wire.UnmarshalStrictly(data, e)
	if err == nil && e.Format <= api.Format {
		return e, nil
	}
	var head struct {
		Format int `json:"format"`
	}
	if wire.Unmarshal(data, &head) == nil && head.Format > api.Format {
		return nil, newerFormat(head.Format)
	}
	return nil, fmt.Errorf("an entry of the log holds something that this skerry does not know (%w); "+
		"upgrade skerry on this node to the release that the leader runs", err)
}

func newerFormat(format int) error {
	return fmt.Errorf("the cluster's state is in format %d, and this skerry reads up to %d; upgrade skerry on this node", format, api.Format)
}

// Apply is the only way in which the state changes.
func (s *State) Apply(e *Entry) Effects {
	if answer, repeated := s.Answered(e.Call); repeated {
		return Effects{Answer: answer}
	}
	if err := s.validate(e); err != nil {
		return Effects{Answer: Answer{Error: api.Errorf(api.Invalid, "the change cannot be made: %v", err)}}
	}
	s.now = e.At
	s.entryFormat = e.Format
	s.effects = Effects{}
	s.effects.Answer = s.dispatch(e)
	s.settleDependencies()
	if e.Call != "" && s.effects.Answer.Error == nil {
		s.answers.remember(e.Call, s.effects.Answer)
	}
	return s.effects
}

func (s *State) dispatch(e *Entry) (a Answer) {
	switch {
	case e.Began != nil:
		s.begin(e.Began)
	case e.Configured != nil:
		s.configure(e.Configured)
	case e.ClockSeen != nil:
		s.noteClock(e.ClockSeen.Node, e.ClockSeen.Ahead)
	case e.ClockAdopted != nil:
		s.adoptClock(e.ClockAdopted)
	case e.Upgraded != 0:
		s.upgrade(e.Upgraded)
	case e.NodeJoined != nil:
		s.join(e.NodeJoined)
	case e.NodeLost != "":
		s.lose(e.NodeLost)
	case e.NodesChanged != nil:
		a.Error = s.orderNodes(e.NodesChanged, e.By)
	case e.Reported != nil:
		s.report(e.Reported)
	case e.Reserved != nil:
		s.reserve(e.Reserved)
		a.Name = e.Reserved.Name
	case e.Submitted != nil:
		a.Job = s.submit(e.Submitted)
	case e.Planned != nil:
		s.carryOut(e.Planned)
	case e.StepCreated != nil:
		return s.createStep(e.StepCreated)
	case e.Cancelled != nil:
		a.Changed = s.cancel(e.Cancelled, e.By, e.Abandoned)
		if e.Signalled != nil {
			s.signal(e.Signalled, e.By)
		}
	case e.Signalled != nil:
		a.Changed = s.signal(e.Signalled, e.By)
	case e.Controlled != nil:
		a.Changed = s.control(e.Controlled, e.By, e.Recovered)
	case e.Updated != nil:
		a.Changed = s.update(e.Updated, e.By)
	case e.Released != nil:
		a.Error = s.release(e.Released, e.By)
	case e.Stopped != nil:
		if j := s.current(e.Stopped.Run); j != nil {
			s.stop(j, &e.Stopped.Cause)
		}
	case e.Forgotten != nil:
		s.forget(e.Forgotten)
	}
	return a
}

// maxAnswers bounds the calls that are remembered: minutes' worth at the highest rate.
// It is a count and not an age, so that a call can be repeated after an outage of any length.
const maxAnswers = 100_000

type answers struct {
	byID  map[string]Answer
	order []string
}

func (a *answers) remember(call string, answer Answer) {
	a.byID[call], a.order = answer, append(a.order, call)
	if len(a.order) > maxAnswers {
		delete(a.byID, a.order[0])
		a.order = a.order[1:]
	}
}

// Answered finds the answer to a call that has already been carried out.
func (s *State) Answered(call string) (Answer, bool) {
	answer, found := s.answers.byID[call]
	return answer, found
}

func (s *State) reserve(r *Reservation) {
	s.Reservations = slices.DeleteFunc(slices.Clone(s.Reservations), func(old job.Reservation) bool { return old.Name == r.Name })
	if !r.Delete {
		s.Reservations = append(s.Reservations, r.Reservation)
	}
	s.clusterChanged()
}

func (s *State) clusterChanged() {
	s.Edits++
	s.cluster = nil
	s.effects.Cluster = true
}
