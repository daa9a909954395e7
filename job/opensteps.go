package job

import (
	"iter"
	"slices"
)

// sifted remembers which steps are over, so that a job's thousandth step costs no more than its first.
// It is derived, and its zero value is right for any job.
type sifted struct {
	count int   // Of the first this many steps,
	open  []int // only those at these places were open.
}

// open reports whether a node or an mpirun has yet to report on the step.
func (s *Step) open() bool {
	return s.State == Running || s.Launcher != nil && !s.Launcher.Gone ||
		slices.ContainsFunc(s.Allocs, func(share StepAlloc) bool { return share.Result == nil })
}

func (j *Job) openPlaces(yield func(int) bool) {
	steps := j.Steps
	known := j.sifted
	if known.count > len(steps) { // They were dropped.
		known = sifted{}
	}
	for _, at := range known.open {
		if steps[at].open() && !yield(at) {
			return
		}
	}
	for at := known.count; at < len(steps); at++ {
		if steps[at].open() && !yield(at) {
			return
		}
	}
}

// OpenSteps lists, in order, the steps that run or that something has yet to report on.
func (j *Job) OpenSteps() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		j.openPlaces(func(at int) bool { return yield(j.Steps[at]) })
	}
}

// IndexOpenSteps lets OpenSteps skip those that are over by now.
func (j *Job) IndexOpenSteps() {
	const few = 16
	if len(j.Steps) > few {
		j.sifted = sifted{len(j.Steps), slices.Collect(j.openPlaces)}
	} else if j.sifted.count > 0 {
		j.sifted = sifted{}
	}
}
