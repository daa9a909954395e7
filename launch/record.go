package launch

import (
	"cmp"
	"maps"
	"slices"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

// footprint is what a run puts on the node: enough for a later supervisor to clear it away.
type footprint struct {
	Job       *job.Job        `json:"job"` // Only its ids and user.
	Tree      cgroup.Location `json:"tree,omitzero"`
	Cgroup    string          `json:"cgroup"`
	Mark      cgroup.Mark     `json:"mark,omitzero"`
	Scratch   string          `json:"scratch"`
	ErrorFile string          `json:"error_file,omitzero"` // Of the batch script, if it runs here.
	Epilog    string          `json:"epilog,omitzero"`
	HookEnv   []string        `json:"hook_env,omitzero"`
}

// entry is one change to the record. Besides Run, one field is set.
type entry struct {
	Format      int             `json:"format,omitzero"` // Alone, in a journal's first entry.
	Extent      *extent         `json:"extent,omitzero"` // Alone, in the next two.
	Run         job.Run         `json:"run,omitzero"`
	Started     *footprint      `json:"started,omitzero"`
	StepStarted *job.StepID     `json:"step_started,omitzero"`
	Event       *contract.Event `json:"event,omitzero"`
	ForgetStep  *job.StepID     `json:"forget_step,omitzero"`
	Forget      bool            `json:"forget,omitzero"`
}

// record is what the node knows of the runs that it has not been told to forget.
type record map[job.Run]*runRecord

type runRecord struct {
	footprint              *footprint
	steps                  map[job.StepID]*contract.Event // Nil while the step runs.
	stopping, stuck, ended *contract.Event
}

func (rec record) apply(e *entry) {
	r := rec[e.Run]
	switch {
	case e.Started != nil:
		rec[e.Run] = &runRecord{footprint: e.Started, steps: map[job.StepID]*contract.Event{}}
	case r == nil:
	case e.Forget:
		delete(rec, e.Run)
	case e.StepStarted != nil:
		r.steps[*e.StepStarted] = nil
	case e.ForgetStep != nil && r.steps[*e.ForgetStep] != nil:
		delete(r.steps, *e.ForgetStep)
	case e.Event == nil || r.ended != nil:
	case e.Event.StepEnded != nil:
		r.steps[e.Event.StepEnded.Step] = e.Event
	case e.Event.Stopping != nil:
		r.stopping = e.Event
	case e.Event.Stuck != nil:
		r.stuck = e.Event
	case e.Event.Ended != nil:
		r.ended = e.Event
		r.stuck = nil
	}
}

// addLoss records a run of which nothing is known but that it may have started.
func (rec record) addLoss(run job.Run, cause *job.Cause) {
	rec.apply(&entry{Run: run, Started: &footprint{Job: &job.Job{ID: run.Job, Attempt: run.Attempt}}})
	rec.apply(&entry{Run: run, Event: &contract.Event{Run: run, Ended: &contract.RunResult{Cause: cause}}})
}

// entries is the shortest history that gives this record.
func (rec record) entries() (all []entry) {
	for _, run := range slices.SortedFunc(maps.Keys(rec), compareRuns) {
		r := rec[run]
		all = append(all, entry{Run: run, Started: r.footprint})
		events := []*contract.Event{r.stopping}
		for _, id := range slices.Sorted(maps.Keys(r.steps)) {
			all = append(all, entry{Run: run, StepStarted: &id})
			events = append(events, r.steps[id])
		}
		for _, e := range append(events, r.stuck, r.ended) {
			if e != nil {
				all = append(all, entry{Run: run, Event: e})
			}
		}
	}
	return all
}

func compareRuns(a, b job.Run) int { return cmp.Or(cmp.Compare(a.Job, b.Job), a.Attempt-b.Attempt) }

// summarize turns entries into what a new daemon is told.
func summarize(entries []entry) (held []contract.RecordedRun, replay []report) {
	for _, e := range entries {
		switch {
		case e.Started != nil:
			held = append(held, contract.RecordedRun{Run: e.Run, UID: e.Started.Job.User.UID})
		case e.StepStarted != nil:
			h := &held[len(held)-1]
			h.Steps = append(h.Steps, *e.StepStarted)
		default:
			replay = append(replay, report{Event: e.Event})
		}
	}
	return held, replay
}
