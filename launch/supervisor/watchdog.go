package supervisor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"skerry/launch/contract"
)

// maxProblems bounds those that are reported. Every heartbeat carries them, and a hung file system can delay any
// number of jobs.
const maxProblems = 100

// checkFileSystem is the remedy for a file system of the node's own that hangs.
const checkFileSystem = "check that file system on the node; the jobs go on once it answers"

// problems answers the daemon's checks of health.
func (s *supervisor) problems() []contract.Problem {
	problems := s.watchdog.overdue(time.Now())
	if s.journal.StalledFor() > s.stuckAfter {
		problems = append(problems, contract.Problem{
			What:   "its supervisor is waiting to write the record of jobs in " + string(s.self.Dir),
			Remedy: checkFileSystem,
			Unfit:  true,
		})
	}
	return problems
}

// watchdog notices work that waits for a file system, and that would otherwise do so in silence.
// The zero value is ready to use.
type watchdog struct {
	mu        sync.Mutex
	deadlines map[*contract.Problem]time.Time
}

// watch has the problem reported once the timeout has passed, until done is called.
func (w *watchdog) watch(timeout time.Duration, problem contract.Problem) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deadlines == nil {
		w.deadlines = map[*contract.Problem]time.Time{}
	}
	w.deadlines[&problem] = time.Now().Add(timeout)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.deadlines, &problem)
	}
}

// overdue lists each problem once, however many jobs have met it. Those of the whole node come first.
func (w *watchdog) overdue(now time.Time) []contract.Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	var problems []contract.Problem
	for problem, deadline := range w.deadlines {
		if now.After(deadline) && !slices.Contains(problems, *problem) {
			problems = append(problems, *problem)
		}
	}
	slices.SortFunc(problems, func(a, b contract.Problem) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.What, b.What))
	})
	return problems[:min(len(problems), maxProblems)]
}
