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

// Why is the report of `skerry why`. It says why a job waits, what it is doing, or why it ended.
type Why struct {
	Job string `json:"job"`
	// State is, for an array, that of its waiting elements, or else the commonest.
	State job.State `json:"state"`
	// Lines is the whole answer in sentences that are safe for a terminal. The other fields are for programs.
	Lines []string `json:"lines"`
	Cause *Cause   `json:"cause,omitzero"`
	// Undelivered lists what keeps mail and posts about the job from its owner.
	Undelivered []api.Undelivered `json:"undelivered,omitzero"`
	// ErrorOutput is added by `skerry why` alone, for the job's owner. It is no part of Lines.
	ErrorOutput *ErrorOutput `json:"error_output,omitzero"`

	// The remaining fields are set for a job that waits.
	Reason        job.Reason `json:"reason,omitzero"`
	ExpectedStart time.Time  `json:"expected_start,omitzero"`
	PlannedNodes  []string   `json:"planned_nodes,omitzero"`
	// Blockers lists the jobs that are in its way.
	Blockers []job.ID `json:"blockers,omitzero"`
	Islands  []Island `json:"islands,omitzero"`
}

// Island says what one island has free for a waiting job.
type Island struct {
	Name      string `json:"name"`
	Nodes     int    `json:"nodes"`
	IdleNodes int    `json:"idle_nodes"`
	// In Free, Nodes and Tasks count only what this job could use.
	Free          job.Amount `json:"free"`
	ExpectedStart time.Time  `json:"expected_start,omitzero"`
	Blockers      []job.ID   `json:"blockers"`
}

// maxStepsExplained bounds the failed steps that get a sentence each. Any more are only counted.
const maxStepsExplained = 5

// Why puts the subject into words.
func (s *Subject) Why() Why {
	var w Why
	if s.IsArray() {
		w.explainArray(s.Array())
	} else {
		w.explainJob(s.First, s.Now)
	}
	for _, node := range slices.Sorted(maps.Keys(s.obstacles)) {
		w.addLine("It may be held up on %s: %s. `skerry status` has the remedy.", node, s.obstacles[node])
	}
	if s.firstWaiting != nil && s.waiting != nil {
		w.explainWait(s.firstWaiting, s.waiting)
	}
	for _, message := range s.undelivered {
		w.explainUndelivered(message)
	}
	return w
}

func (w *Why) explainUndelivered(message api.Undelivered) {
	w.Undelivered = append(w.Undelivered, message)
	what := "A mail about it"
	if message.Webhook {
		what = "A post to its webhook"
	}
	if message.GivenUp {
		w.addLine("%s was given up, as %s.", what, message.Failure)
	} else {
		w.addLine("%s keeps failing, as %s; it will be tried again.", what, message.Failure)
	}
}

// NewWhyOfStep explains one step of a job.
func NewWhyOfStep(j *job.Job, s *job.Step) Why {
	w := Why{
		Job:   j.Label() + "." + s.ID.String(),
		State: s.State,
		Cause: causeOfStep(j, s),
	}
	switch {
	case w.Cause != nil:
		w.addLine("%s", w.Cause.Sentence)
	case s.State.Ended():
		w.addLine("Step %s of job %s completed.", s.ID, j.Label())
	default:
		w.addLine("Step %s of job %s is running on %s.", s.ID, j.Label(), hostList(s.Nodes()))
	}
	return w
}

// Text returns the answer for a terminal.
func (w Why) Text() string {
	text := strings.Join(w.Lines, "\n") + "\n"
	if w.ErrorOutput != nil {
		text += w.ErrorOutput.text()
	}
	return text
}

func (w *Why) addLine(format string, args ...any) {
	w.Lines = append(w.Lines, job.Printable(fmt.Sprintf(format, args...)))
}

// explainWait adds what the scheduler has found out about a waiting job.
func (w *Why) explainWait(j *job.Job, explanation *sched.Explanation) {
	w.State = job.Pending
	w.Reason = explanation.Wait.Reason
	w.ExpectedStart = explanation.Wait.Start
	w.Blockers = explanation.Blockers
	if len(explanation.Planned) > 0 {
		w.PlannedNodes = explanation.Planned.Nodes()
	}
	for _, island := range explanation.Islands {
		w.Islands = append(w.Islands, Island{
			Name:          island.Name,
			Nodes:         island.Nodes,
			IdleNodes:     island.IdleNodes,
			Free:          island.Free,
			ExpectedStart: island.Start,
			Blockers:      nonNilCopy(island.Blockers),
		})
	}
	w.addLine("Job %s is waiting (%s).", labelOf(j), cmp.Or(w.Reason, noReason))
	for _, line := range explanation.Lines {
		w.addLine("%s", line)
	}
}

func (w *Why) explainArray(a Array) {
	w.Job = fmt.Sprint(a.ID)
	w.State = a.States[0].State
	w.addLine("Array %d, %s: %s.", a.ID, a.sizeText(), a.stateCountsText())
	for _, group := range a.States {
		if group.Example == nil {
			continue
		}
		if w.Cause == nil {
			w.Cause = group.Example
		}
		w.addLine("%s", group.Example.Sentence)
	}
	if a.Failed != "" {
		w.addLine("To run those that did not complete again: %s", a.rerunText())
	}
}

func (w *Why) explainJob(j *job.Job, now time.Time) {
	w.Job = labelOf(j)
	w.State = j.State
	w.Cause = causeOfJob(j)
	if w.Cause != nil {
		w.addLine("%s", w.Cause.Sentence)
	}
	w.explainState(j, now)
	w.explainFailedSteps(j)
	w.explainLeftovers(j)
}

// explainState adds a sentence for the states that neither a cause nor the scheduler explains.
func (w *Why) explainState(j *job.Job, now time.Time) {
	nodes := hostList(j.Allocation.Nodes())
	elapsed := job.FormatDuration(j.Elapsed(now))
	switch j.State {
	case job.Running:
		limit := "with no time limit"
		if j.TimeLimit > 0 {
			limit = "of its " + job.FormatDuration(j.TimeLimit)
		}
		w.addLine("Job %s is running on %s, and has used %s %s.", j.Label(), nodes, elapsed, limit)
		if j.CutBy != "" {
			w.addLine("It had no time limit, and got that one to end as reservation %s begins.", j.CutBy)
		}
		if warning := idleWarning(j, now); warning != "" {
			w.addLine("%s", warning)
		}
	case job.Suspended:
		w.addLine("Job %s has been suspended on %s since %s; an admin's `scontrol resume %[1]s` lets it go on.",
			j.Label(), nodes, formatToMinute(j.SuspendedAt))
	case job.Completing:
		w.addLine("Job %s is ending, and is not yet gone from %s; if that lasts, see `skerry status`.",
			j.Label(), hostList(unreleasedNodes(j)))
	case job.Completed:
		w.addLine("Job %s completed on %s after %s.", j.Label(), nodes, elapsed)
	}
}

func unreleasedNodes(j *job.Job) []string {
	var nodes []string
	for _, alloc := range j.Allocation {
		if !alloc.Released {
			nodes = append(nodes, alloc.Node)
		}
	}
	return nodes
}

// explainFailedSteps adds what the job's own cause does not tell, since a script often outlives a step that failed.
func (w *Why) explainFailedSteps(j *job.Job) {
	failed := 0
	for _, s := range j.Steps {
		cause := causeOfStep(j, s)
		if cause == nil || endedWithItsJob(j, s) {
			continue
		}
		alreadySaid := slices.Contains(w.Lines, job.Printable(cause.Sentence))
		if alreadySaid {
			continue
		}
		failed++
		if failed <= maxStepsExplained {
			w.addLine("%s", cause.Sentence)
		}
	}
	if omitted := failed - maxStepsExplained; omitted > 0 {
		w.addLine("`skerry show %s` lists %s that did not complete.", j.Label(), job.Counted(omitted, "more step"))
	}
}

// endedWithItsJob reports whether the end of a step is only a part or a result of the end of its job.
func endedWithItsJob(j *job.Job, s *job.Step) bool {
	jobWasStopped := j.Cause != nil
	if s.Cause != nil {
		return jobWasStopped && s.State == job.Cancelled && s.Cause.Kind == j.Cause.Kind
	}
	// The exit of the batch script is that of the job, and stopping a job signals its steps.
	return s.ID == job.BatchStep || (jobWasStopped && s.Exit.Signal != 0)
}

// explainLeftovers names the first step that left processes behind. That explains a job which ended early because
// its script put the program in the background.
func (w *Why) explainLeftovers(j *job.Job) {
	for _, s := range j.Steps {
		for _, alloc := range s.Allocs {
			if alloc.Result != nil && alloc.Result.Leftovers {
				w.addLine("Step %s left processes behind on %s, which were killed; "+
					"end a script with `wait` to let them finish.", s.ID, alloc.Node)
				return
			}
		}
	}
}
