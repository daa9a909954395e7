package query

import (
	"slices"

	"skerry/cli/slurm/format"
	"skerry/job"
)

// Selection says which parts of the jobs that the cluster sent for some references the user meant: whole jobs, or
// only some steps. Matching a job does not cost by the number of references.
type Selection struct {
	wholeJobs  job.RefSet
	jobsByStep map[job.StepID]job.RefSet
	// stepsByID lists the steps that were named with the id of each job or array.
	stepsByID map[job.ID][]job.StepID
}

// NewSelection merges references. With none, it selects everything.
func NewSelection(refs []job.Ref) Selection {
	if !AnyStep(refs) {
		return Selection{}
	}
	var wholeJobs []job.Ref
	refsByStep := map[job.StepID][]job.Ref{}
	for _, ref := range refs {
		if ref.Step == nil {
			wholeJobs = append(wholeJobs, ref)
		} else {
			refsByStep[*ref.Step] = append(refsByStep[*ref.Step], ref)
		}
	}
	s := Selection{
		wholeJobs:  job.NewRefSet(wholeJobs),
		jobsByStep: map[job.StepID]job.RefSet{},
		stepsByID:  map[job.ID][]job.StepID{},
	}
	for step, stepRefs := range refsByStep {
		s.jobsByStep[step] = job.NewRefSet(stepRefs)
		for id := range s.jobsByStep[step] {
			s.stepsByID[id] = append(s.stepsByID[id], step)
		}
	}
	return s
}

// HasWholeJob reports whether the user meant a job itself, and not only some of its steps.
func (s Selection) HasWholeJob(j *job.Job) bool {
	return len(s.jobsByStep) == 0 || s.wholeJobs.Select(j) != nil
}

// HasStep reports whether the user named a step, or its whole job.
func (s Selection) HasStep(j *job.Job, step job.StepID) bool {
	return s.HasWholeJob(j) || s.jobsByStep[step].Select(j) != nil
}

// NamedSteps lists, in rising order, the steps of a job that the user named, whether or not they exist.
func (s Selection) NamedSteps(j *job.Job) []job.StepID {
	steps := slices.Clone(s.stepsByID[j.ID])
	if j.Array != nil {
		steps = append(steps, s.stepsByID[j.Array.ID]...)
	}
	steps = slices.DeleteFunc(steps, func(step job.StepID) bool { return s.jobsByStep[step].Select(j) == nil })
	slices.Sort(steps)
	return slices.Compact(steps)
}

// RunningSteps makes a row for each running step of a job that is selected.
// The numbered steps come first, as in Slurm's squeue and sstat.
func (s Selection) RunningSteps(row format.JobRow) []format.JobRow {
	var numbered, others []format.JobRow
	for _, step := range row.Steps {
		if step.State.Ended() || !s.HasStep(row.Job, step.ID) {
			continue
		}
		if format.IsNumbered(step) {
			numbered = append(numbered, row.ForStep(step))
		} else {
			others = append(others, row.ForStep(step))
		}
	}
	return append(numbered, others...)
}
