package job

// A step is open while it runs, or while a node or its mpirun has yet to report its end. A job may have many
// thousands of steps, of which few are open. This file finds those without a look at each of the others, so that a
// job's thousandth step costs no more than its first.

import (
	"iter"
	"slices"
)

// maxUnindexedSteps is the number of steps up to which a look at each is as quick as an index.
const maxUnindexedSteps = 16

// openStepIndex remembers which steps were open when it was made. It stays valid because steps are only appended, and
// one that has closed never opens again. It is never stored, and nil is right for any job.
type openStepIndex struct {
	// covered is how many steps the job had then.
	covered int
	// open has the positions in Job.Steps of those among them that were open.
	open []int
}

func (s *Step) isOpen() bool {
	if s.State == Running {
		return true
	}
	if s.Launcher != nil && !s.Launcher.Gone {
		return true
	}
	return slices.ContainsFunc(s.Allocs, func(alloc StepAlloc) bool { return alloc.Result == nil })
}

// OpenSteps yields the open steps, oldest first.
func (j *Job) OpenSteps() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for position := range j.openPositions {
			if !yield(j.Steps[position]) {
				return
			}
		}
	}
}

// IndexOpenSteps lets later calls of OpenSteps skip the steps that have closed by now. Package state calls it
// whenever it stores a job.
func (j *Job) IndexOpenSteps() {
	if len(j.Steps) > maxUnindexedSteps {
		j.openIndex = &openStepIndex{covered: len(j.Steps), open: slices.Collect(j.openPositions)}
	} else if j.openIndex != nil { // A job that needs no change is not written to, since it may have readers.
		j.openIndex = nil
	}
}

// openPositions yields the positions in j.Steps of the open steps.
func (j *Job) openPositions(yield func(int) bool) {
	steps := j.Steps
	var index openStepIndex
	if j.openIndex != nil && j.openIndex.covered <= len(steps) { // A copy of the job may have lost its steps.
		index = *j.openIndex
	}
	for _, position := range index.open {
		if steps[position].isOpen() && !yield(position) {
			return
		}
	}
	for position := index.covered; position < len(steps); position++ {
		if steps[position].isOpen() && !yield(position) {
			return
		}
	}
}
