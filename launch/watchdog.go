package launch

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"skerry/launch/contract"
)

// watchdog notices work of the supervisor that a file system holds up, and that would otherwise wait in silence.
type watchdog struct {
	mu        sync.Mutex
	deadlines map[*contract.Problem]time.Time
}

// watch has the trouble reported from limit on, until done is called.
func (w *watchdog) watch(limit time.Duration, t contract.Problem) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deadlines == nil {
		w.deadlines = map[*contract.Problem]time.Time{}
	}
	w.deadlines[&t] = time.Now().Add(limit)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.deadlines, &t)
	}
}

// overdue lists each trouble once, however many jobs have met it.
func (w *watchdog) overdue(now time.Time) (troubles []contract.Problem) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t, deadline := range w.deadlines {
		if now.After(deadline) && !slices.Contains(troubles, *t) {
			troubles = append(troubles, *t)
		}
	}
	slices.SortFunc(troubles, func(a, b contract.Problem) int { return cmp.Compare(a.What, b.What) })
	// Every heartbeat carries them, and a hung file system can hold up any number of jobs.
	const mostTroubles = 100
	slices.SortStableFunc(troubles, func(a, b contract.Problem) int { return cmp.Compare(a.Job, b.Job) })
	return troubles[:min(len(troubles), mostTroubles)]
}

const checkFileSystem = "check that file system on the node; the jobs go on once it answers"

func (s *supervisor) troubles() []contract.Problem {
	troubles := s.watchdog.overdue(time.Now())
	if s.journal.stalledFor() > stuckAfter {
		troubles = append(troubles, contract.Problem{
			What:   "its supervisor is waiting to write the record of jobs in " + string(s.dir),
			Remedy: checkFileSystem,
			Unfit:  true,
		})
	}
	return troubles
}
