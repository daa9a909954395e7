package accounting

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
)

// The cluster sends sacct the jobs that were alive during a period. This file applies the other filters to those, and
// makes the rows. In it, filter.Until is the first second after the period, or zero if that has no end.

// rowsOfRun lists the row of a run and those of its steps, as far as they were asked for.
func (o *sacctOptions) rowsOfRun(row jobRow, selection query.Selection) []jobRow {
	if o.truncate {
		row.Job = o.clipToPeriod(row.Job, row.Now)
	}
	if o.jobsOnly {
		return []jobRow{row}
	}
	var rows []jobRow
	if selection.HasWholeJob(row.Job) {
		rows = append(rows, row)
	}
	inSlurmsOrder := func(a, b *job.Step) int { return cmp.Compare(stepSortKey(a), stepSortKey(b)) }
	for _, s := range slices.SortedFunc(slices.Values(row.Steps), inSlurmsOrder) {
		if selection.HasStep(row.Job, s.ID) {
			rows = append(rows, row.ForStep(s))
		}
	}
	return rows
}

// stepSortKey puts the batch step first, then the extern step, then the others by their numbers.
func stepSortKey(s *job.Step) int {
	switch s.ID {
	case job.BatchStep:
		return -2
	case job.ExternStep:
		return -1
	}
	return int(s.ID)
}

// passes applies the filters that the cluster does not.
func (o *sacctOptions) passes(r jobRow) bool {
	// Like Slurm, sacct lists a job that cannot start yet only to those who name it.
	if len(o.filter.Refs) == 0 && o.cannotStartYet(r) {
		return false
	}
	wasInState := func(state job.State) bool { return o.wasInState(r, state) }
	if len(o.states) > 0 && !slices.ContainsFunc(o.states, wasInState) {
		return false
	}
	return o.passesLabels(r) && o.passesSize(r) && o.passesTimeLimit(r.TimeLimit)
}

func (o *sacctOptions) cannotStartYet(r jobRow) bool {
	eligible := r.EligibleTime()
	return r.State == job.Pending && (eligible.IsZero() || eligible.After(format.FirstTime(o.filter.Until, r.Now)))
}

// wasInState reports whether a job that was alive during the period was in this state then.
func (o *sacctOptions) wasInState(r jobRow, state job.State) bool {
	since := o.filter.Since
	until := o.filter.Until
	happenedByEnd := func(t time.Time) bool { return !t.IsZero() && (until.IsZero() || t.Before(until)) }
	// Slurm keeps whole seconds, and a state does not reach into the second in which it ends.
	lastedPastStart := func(end time.Time) bool { return end.IsZero() || end.Truncate(time.Second).After(since) }
	switch {
	case state == job.Pending && r.State == job.Pending:
		return !o.cannotStartYet(r)
	case state == job.Pending:
		return happenedByEnd(r.EligibleTime()) && lastedPastStart(r.WaitedUntil())
	case state == job.Running:
		return r.State != job.Pending && happenedByEnd(r.Started) && (!r.State.Ended() || lastedPastStart(r.Ended))
	case state.Ended():
		return r.State == state && (until.IsZero() || happenedByEnd(r.Ended))
	}
	return r.State == state || accountedState(r.State) == state
}

func (o *sacctOptions) passesLabels(r jobRow) bool {
	for _, feature := range o.constraints {
		if !strings.Contains(r.Request.Shape().Constraint, feature) {
			return false
		}
	}
	inGroup := query.Allows(o.groups, r.User.Group) || query.Allows(o.groups, format.Int(r.User.GID))
	return inGroup &&
		query.Allows(o.qos, r.QOS()) &&
		query.Allows(o.wckeys, r.Request.WCKey) &&
		query.Allows(o.reasons, waitReason(r))
}

func (o *sacctOptions) passesSize(r jobRow) bool {
	amount := r.Amount()
	return o.nodeCounts.contains(amount.Nodes) && o.cpuCounts.contains(amount.CPUs)
}

// passesTimeLimit takes --timelimit-min without --timelimit-max to mean exactly that limit, as Slurm does.
func (o *sacctOptions) passesTimeLimit(limit time.Duration) bool {
	most := cmp.Or(o.maxTimeLimit, o.minTimeLimit)
	if most <= 0 {
		return true
	}
	return limit > 0 && o.minTimeLimit <= limit && limit <= most
}

// clipToPeriod carries out --truncate. It returns a copy of a job whose times, and those of its steps, lie within the
// period.
func (o *sacctOptions) clipToPeriod(j *job.Job, now time.Time) *job.Job {
	first := o.filter.Since
	last := now
	if !o.filter.Until.IsZero() {
		last = o.filter.Until.Add(-time.Second)
	}
	clamp := func(t time.Time) time.Time {
		switch {
		case t.Before(first):
			return first
		case t.After(last):
			return last
		}
		return t
	}
	clip := func(started, ended *time.Time) {
		if !started.IsZero() {
			*started = clamp(*started)
			*ended = clamp(format.FirstTime(*ended, now))
		}
	}
	clipped := *j
	clip(&clipped.Started, &clipped.Ended)
	clipped.Steps = nil
	for _, s := range j.Steps {
		step := *s
		clip(&step.Started, &step.Ended)
		clipped.Steps = append(clipped.Steps, &step)
	}
	return &clipped
}
