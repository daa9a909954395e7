package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// Why says why a job waits, or why it ended.
type Why struct {
	Job string `json:"job"`
	// State is, for an array, that of its waiting elements, or else the commonest.
	State job.State `json:"state"`
	Lines []string  `json:"lines"` // Plain sentences.
	Cause *Cause    `json:"cause,omitzero"`

	// The rest is of a job that waits.
	Reason        job.Reason `json:"reason,omitzero"`
	ExpectedStart time.Time  `json:"expected_start,omitzero"`
	PlannedNodes  []string   `json:"planned_nodes,omitzero"`
	Blockers      []job.ID   `json:"blockers,omitzero"`
	Islands       []Island   `json:"islands,omitzero"`
}

// Island is what one island has free for a waiting job.
type Island struct {
	Name          string     `json:"name"`
	Nodes         int        `json:"nodes"`
	IdleNodes     int        `json:"idle_nodes"`
	Free          job.Amount `json:"free"` // Nodes and Tasks count only what this job could use.
	ExpectedStart time.Time  `json:"expected_start,omitzero"`
	Blockers      []job.ID   `json:"blockers"`
}

// maxStepLines bounds the failed steps that are explained one by one.
const maxStepLines = 5

// NewWhy words the answer of api.Why.
func NewWhy(e api.Explained) Why {
	j := e.Jobs[0]
	w := Why{Job: j.Label(), State: j.State}
	if IsArray(e.Jobs) {
		w.sayArray(NewArray(e.Jobs, e.Now))
	} else {
		w.sayJob(j, e.Now)
	}
	for _, node := range slices.Sorted(maps.Keys(e.Obstacles)) {
		w.say("It may be held up on %s: %s. `skerry status` has the remedy.", node, e.Obstacles[node])
	}
	if i := slices.IndexFunc(e.Jobs, func(j *job.Job) bool { return j.State == job.Pending }); i >= 0 && e.Waiting != nil {
		w.sayWait(e.Jobs[i], e.Waiting)
	}
	return w
}

// NewWhyOfStep explains one step of a job.
func NewWhyOfStep(j *job.Job, s *job.Step) Why {
	w := Why{Job: j.Label() + "." + s.ID.String(), State: s.State, Cause: causeOfStep(j, s)}
	switch {
	case w.Cause != nil:
		w.say("%s", w.Cause.Sentence)
	case s.State.Ended():
		w.say("Step %s of job %s completed.", s.ID, j.Label())
	default:
		w.say("Step %s of job %s is running on %s.", s.ID, j.Label(), hosts(s.Nodes()))
	}
	return w
}

// Text is the answer for a terminal.
func (w Why) Text() string { return strings.Join(w.Lines, "\n") + "\n" }

func (w *Why) say(format string, args ...any) {
	w.Lines = append(w.Lines, job.Printable(fmt.Sprintf(format, args...)))
}

func (w *Why) sayWait(j *job.Job, x *sched.Explanation) {
	w.State = job.Pending
	w.Reason = x.Wait.Reason
	w.ExpectedStart = x.Wait.Start
	w.Blockers = x.Blockers
	if len(x.Planned) > 0 {
		w.PlannedNodes = x.Planned.Nodes()
	}
	for _, i := range x.Islands {
		w.Islands = append(w.Islands, Island{i.Name, i.Nodes, i.IdleNodes, i.Free, i.Start, list(i.Blockers)})
	}
	w.say("Job %s is waiting (%s).", j.Label(), cmp.Or(w.Reason, "None"))
	for _, line := range x.Lines {
		w.say("%s", line)
	}
}

func (w *Why) sayJob(j *job.Job, now time.Time) {
	w.Cause = causeOfJob(j)
	if w.Cause != nil {
		w.say("%s", w.Cause.Sentence)
	}
	nodes := hosts(j.Allocation.Nodes())
	elapsed := job.FormatDuration(j.Elapsed(now))
	switch j.State {
	case job.Running:
		limit := "with no time limit"
		if j.TimeLimit > 0 {
			limit = "of its " + job.FormatDuration(j.TimeLimit)
		}
		w.say("Job %s is running on %s, and has used %s %s.", j.Label(), nodes, elapsed, limit)
	case job.Suspended:
		w.say("Job %s has been suspended on %s since %s; an admin's `scontrol resume %[1]s` lets it go on.", j.Label(), nodes, minute(j.SuspendedAt))
	case job.Completing:
		var busy []string
		for _, share := range j.Allocation {
			if !share.Released {
				busy = append(busy, share.Node)
			}
		}
		w.say("Job %s is ending, and is not yet gone from %s; if that lasts, see `skerry status`.", j.Label(), hosts(busy))
	case job.Completed:
		w.say("Job %s completed on %s after %s.", j.Label(), nodes, elapsed)
	}
	w.sayFailedSteps(j)
	w.sayLeftovers(j)
}

// sayLeftovers explains a job that ended early because its program ran in the background.
func (w *Why) sayLeftovers(j *job.Job) {
	for _, s := range j.Steps {
		for _, share := range s.Allocs {
			if share.Result != nil && share.Result.Leftovers {
				w.say("Step %s left processes behind on %s, which were killed; end a script with `wait` to let them finish.", s.ID, share.Node)
				return
			}
		}
	}
}

// sayFailedSteps adds what the job's own cause does not tell: a script often outlives the step that failed.
func (w *Why) sayFailedSteps(j *job.Job) {
	failed := 0
	for _, s := range j.Steps {
		c := causeOfStep(j, s)
		if c == nil || slices.Contains(w.Lines, job.Printable(c.Sentence)) || s.Cause == nil && (s.ID == job.BatchStep || j.Cause != nil && s.Exit.Signal != 0) {
			continue
		}
		if s.State == job.Cancelled && j.Cause != nil && s.Cause != nil && s.Cause.Kind == j.Cause.Kind {
			continue
		}
		failed++
		if failed <= maxStepLines {
			w.say("%s", c.Sentence)
		}
	}
	if failed > maxStepLines {
		w.say("`skerry show %s` lists %s that did not complete.", j.Label(), job.Counted(failed-maxStepLines, "more step"))
	}
}

func (w *Why) sayArray(a Array) {
	w.Job = fmt.Sprint(a.ID)
	w.State = a.States[0].State
	w.say("Array %d, %s: %s.", a.ID, a.size(), a.tally())
	for _, g := range a.States {
		if g.Example != nil {
			w.Cause = cmp.Or(w.Cause, g.Example)
			w.say("%s", g.Example.Sentence)
		}
	}
	if a.Failed != "" {
		w.say("To run those that did not complete again, submit with --array=%s", a.Failed)
	}
}
