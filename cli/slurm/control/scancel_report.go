package control

// This file has what scancel says of the jobs that it reached, and of those that it did not.

import (
	"fmt"
	"slices"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// announce carries out --verbose.
func (o *scancelOptions) announce(inv *command.Invocation) {
	if !o.verbose {
		return
	}
	action := "Terminating"
	if signal := o.cancellation.Signal; signal != 0 {
		action = fmt.Sprintf("Signal %d to", signal)
	}
	for _, ref := range o.cancellation.Filter.Refs {
		noun := "job"
		if ref.Step != nil {
			noun = "step"
		}
		inv.Logf("%s %s %s", action, noun, ref)
	}
}

// explainNoMatch is for filters that picked no job, which is an error only if they name a user who does not exist.
func (o *scancelOptions) explainNoMatch(inv *command.Invocation) error {
	if o.verbose && !o.interactive {
		inv.Logf("error: No active jobs match ALL job filters")
	}
	return query.CheckUsers(inv, &o.cancellation.Filter)
}

// report prints the call's failures, and the references that named no live job before the call.
//
// Clients cancel jobs that may have ended long ago, and expect success. So unless there is a signal to deliver, only
// what never existed is an error.
func (o *scancelOptions) report(inv *command.Invocation, failures []*api.Error, over []job.Ref) error {
	isUnknownJob := func(failure *api.Error) bool { return failure.Code == api.UnknownJob }
	var unknown []job.Ref
	if slices.ContainsFunc(failures, isUnknownJob) && !o.quiet {
		unknown = neverSubmitted(inv, o.cancellation.Filter.Refs)
	}
	failures = slices.DeleteFunc(failures, isUnknownJob)
	if o.pickedByFilter { // A filter means only the jobs that its user may touch, as when the cluster applies it.
		isDenial := func(failure *api.Error) bool { return failure.Code == api.Denied }
		if o.verbose && slices.ContainsFunc(failures, isDenial) {
			inv.Logf("other users' jobs among those were left alone")
		}
		failures = slices.DeleteFunc(failures, isDenial)
	}
	status := printFailures(inv, failures)
	isReported := map[string]bool{}
	for _, ref := range unknown {
		inv.Logf("error: Kill job error on job id %s: Invalid job id specified: there is no such job or step", ref)
		isReported[ref.String()] = true
	}
	for _, ref := range over {
		switch {
		case o.quiet || isReported[ref.String()]:
		case o.needsLiveJobs:
			inv.Logf("error: Kill job error on job id %s: Invalid job id specified: the job has ended", ref)
		default:
			inv.Logf("error: Kill job error on job id %s: Job/step already completing or completed", ref)
		}
	}
	if len(unknown) > 0 || len(over) > 0 && o.needsLiveJobs {
		return command.ExitStatus(1)
	}
	return status
}

// notLive picks the references that name no job which waits or has processes.
func notLive(inv *command.Invocation, refs []job.Ref) ([]job.Ref, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	live := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
	list, err := api.Jobs.Do(inv.Ctx, inv.Client, query.WholeJobs(api.JobFilter{Refs: refs, States: live, Brief: true}))
	if err != nil {
		return nil, err
	}
	var found existing
	found.add(list)
	withoutSteps := query.WholeJobs(api.JobFilter{Refs: refs}).Refs
	return found.lacks(withoutSteps), nil
}

// neverSubmitted picks the references for which history has no job, element or step either.
func neverSubmitted(inv *command.Invocation, refs []job.Ref) []job.Ref {
	filter := api.JobFilter{Refs: refs, Brief: true, Steps: query.AnyStep(refs)}
	var found existing
	err := api.EachHistoryPage(inv.Ctx, inv.Client, api.HistoryFilter{JobFilter: query.WholeJobs(filter)}, found.add)
	if err != nil {
		return nil // The cancellation itself went through.
	}
	return found.lacks(refs)
}

// existing gathers the names by which some jobs and their steps can be referred to.
type existing struct {
	jobs []job.Ref
	// steps has the names of the jobs that have each step.
	steps map[job.StepID][]job.Ref
}

func (e *existing) add(list api.JobList) {
	if e.steps == nil {
		e.steps = map[job.StepID][]job.Ref{}
	}
	for _, j := range list.Jobs {
		names := []job.Ref{refTo(j)}
		if j.Array != nil && j.ID != j.Array.ID { // An element also has an id of its own.
			names = append(names, job.Ref{ID: j.ID})
		}
		e.jobs = append(e.jobs, names...)
		for _, step := range j.Steps {
			e.steps[step.ID] = append(e.steps[step.ID], names...)
		}
	}
}

// lacks picks the references that name nothing that was added.
func (e *existing) lacks(refs []job.Ref) []job.Ref {
	jobs := job.NewRefSet(e.jobs)
	jobsByStep := map[job.StepID]job.RefSet{}
	return slices.DeleteFunc(slices.Clone(refs), func(ref job.Ref) bool {
		names := jobs
		if step := ref.Step; step != nil && *step >= 0 { // A job that waits has no batch step yet.
			if jobsByStep[*step] == nil {
				jobsByStep[*step] = job.NewRefSet(e.steps[*step])
			}
			names = jobsByStep[*step]
		}
		indexes, found := names[ref.ID]
		return found && (len(ref.Indexes) == 0 || len(ref.Indexes.Intersect(indexes)) > 0)
	})
}
