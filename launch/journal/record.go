package journal

import (
	"cmp"
	"maps"
	"slices"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

// Record is one change to what the node knows of a run. Besides Run, one field is set.
type Record struct {
	// Format and Extent are set alone, and only in the header of a file.
	Format int     `json:"format,omitzero"`
	Extent *extent `json:"extent,omitzero"`

	Run         job.Run         `json:"run,omitzero"`
	Started     *Cleanup        `json:"started,omitzero"`
	StepStarted *job.StepID     `json:"step_started,omitzero"`
	Event       *contract.Event `json:"event,omitzero"`
	ForgetStep  *job.StepID     `json:"forget_step,omitzero"`
	Forget      bool            `json:"forget,omitzero"`
}

// Cleanup names all that a run makes on the node. It is enough for a later supervisor to clean up after the run.
type Cleanup struct {
	// Job has only the job's ids and its user.
	Job *job.Job `json:"job"`
	// The run's processes are in the cgroup of this name in Tree. Where there are no cgroups, they carry Mark.
	Tree   cgroup.Location `json:"tree,omitzero"`
	Cgroup string          `json:"cgroup"`
	Mark   cgroup.Mark     `json:"mark,omitzero"`
	// Scratch is the job's $SLURM_TMPDIR.
	Scratch string `json:"scratch"`
	// ErrorFile is the batch script's standard error, if the script runs on this node.
	ErrorFile string `json:"error_file,omitzero"`
	Epilog    string `json:"epilog,omitzero"`
	// HookEnv is the environment of the prolog and the epilog.
	HookEnv []string `json:"hook_env,omitzero"`
}

// state is the sum of a journal's records: the runs that have started and have not been forgotten.
type state map[job.Run]*runState

// runState is what is known of one run. It keeps the latest event of each kind.
type runState struct {
	cleanup *Cleanup
	// steps has each step's StepEnded event, or nil while the step runs.
	steps    map[job.StepID]*contract.Event
	stopping *contract.Event
	stuck    *contract.Event
	ended    *contract.Event
}

// add ignores a record of a run that is not known, whose start was lost or which has been forgotten.
func (s state) add(record *Record) {
	if record.Started != nil {
		s[record.Run] = &runState{cleanup: record.Started, steps: map[job.StepID]*contract.Event{}}
		return
	}
	run := s[record.Run]
	if run == nil {
		return
	}
	switch {
	case record.Forget:
		delete(s, record.Run)
	case record.StepStarted != nil:
		run.steps[*record.StepStarted] = nil
	case record.ForgetStep != nil && run.steps[*record.ForgetStep] != nil: // A step that still runs stays.
		delete(run.steps, *record.ForgetStep)
	case record.Event != nil && run.ended == nil:
		run.addEvent(record.Event)
	}
}

func (r *runState) addEvent(event *contract.Event) {
	switch {
	case event.StepEnded != nil:
		r.steps[event.StepEnded.Step] = event
	case event.Stopping != nil:
		r.stopping = event
	case event.Stuck != nil:
		r.stuck = event
	case event.Ended != nil:
		r.ended = event
		r.stuck = nil
	}
}

// addLost adds a run of which nothing is known but that it may have started.
func (s state) addLost(run job.Run, cause *job.Cause) {
	s.add(&Record{Run: run, Started: &Cleanup{Job: &job.Job{ID: run.Job, Attempt: run.Attempt}}})
	s.add(&Record{Run: run, Event: &contract.Event{Run: run, Ended: &contract.RunResult{Cause: cause}}})
}

// records is the shortest list of records that adds up to this state.
func (s state) records() []Record {
	var records []Record
	for _, id := range s.sortedRuns() {
		run := s[id]
		records = append(records, Record{Run: id, Started: run.cleanup})
		for _, step := range run.sortedSteps() {
			records = append(records, Record{Run: id, StepStarted: &step})
		}
		for _, event := range run.events() {
			records = append(records, Record{Run: id, Event: event})
		}
	}
	return records
}

// Summary is what a daemon is told as it connects.
type Summary struct {
	Runs   []contract.RecordedRun
	Events []*contract.Event
}

func (s state) summary() Summary {
	var summary Summary
	for _, id := range s.sortedRuns() {
		run := s[id]
		recorded := contract.RecordedRun{Run: id, UID: run.cleanup.Job.User.UID, Steps: run.sortedSteps()}
		summary.Runs = append(summary.Runs, recorded)
		summary.Events = append(summary.Events, run.events()...)
	}
	return summary
}

// RunStatus is what a new supervisor needs to know of a run that an earlier one started.
type RunStatus struct {
	Run          job.Run
	Cleanup      *Cleanup
	Ended        bool
	RunningSteps []job.StepID
}

func (s state) statuses() []RunStatus {
	var statuses []RunStatus
	for _, id := range s.sortedRuns() {
		run := s[id]
		hasEnded := func(step job.StepID) bool { return run.steps[step] != nil }
		statuses = append(statuses, RunStatus{
			Run:          id,
			Cleanup:      run.cleanup,
			Ended:        run.ended != nil,
			RunningSteps: slices.DeleteFunc(run.sortedSteps(), hasEnded),
		})
	}
	return statuses
}

func (s state) sortedRuns() []job.Run {
	return slices.SortedFunc(maps.Keys(s), func(a, b job.Run) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Attempt, b.Attempt))
	})
}

func (r *runState) sortedSteps() []job.StepID { return slices.Sorted(maps.Keys(r.steps)) }

// events lists the run's events in an order in which they could have happened.
func (r *runState) events() []*contract.Event {
	events := []*contract.Event{r.stopping}
	for _, step := range r.sortedSteps() {
		events = append(events, r.steps[step])
	}
	events = append(events, r.stuck, r.ended)
	return slices.DeleteFunc(events, func(event *contract.Event) bool { return event == nil })
}
