package sched

import (
	"iter"
	"slices"
	"time"

	"skerry/job"
)

// Waits is what a pass says of each of the snapshot's Pending, by its index there. A pass follows every change, and
// few jobs of a long queue have more than a reason and a priority. So each takes a sixth of a job.Wait here.
type Waits struct {
	jobs []packedWait
	// These are the tables that jobs refers to. The first element of each is empty.
	reasons []job.Reason
	starts  []expectedStart
}

// packedWait is a job.Wait with indexes in place of its reason and its start.
type packedWait struct {
	priority      uint32 // None is over maxPriority.
	reason, start int32
}

// expectedStart is when a job should start. Only a planned start has nodes.
type expectedStart struct {
	at    time.Time
	nodes []string
}

func newWaits(jobs int) Waits {
	return Waits{jobs: make([]packedWait, jobs), reasons: make([]job.Reason, 1), starts: make([]expectedStart, 1)}
}

// At returns the wait of the job at an index.
func (w Waits) At(index int) job.Wait {
	packed := w.jobs[index]
	start := &w.starts[packed.start]
	return job.Wait{
		Reason:   w.reasons[packed.reason],
		Start:    start.at,
		Priority: int64(packed.priority),
		Nodes:    start.nodes,
	}
}

// All yields each job's index and wait.
func (w Waits) All() iter.Seq2[int, job.Wait] {
	return func(yield func(int, job.Wait) bool) {
		for index := range w.jobs {
			if !yield(index, w.At(index)) {
				return
			}
		}
	}
}

func (w *Waits) reason(index int) job.Reason { return w.reasons[w.jobs[index].reason] }

func (w *Waits) hasPlannedStart(index int) bool { return w.starts[w.jobs[index].start].nodes != nil }

func (w *Waits) setPriority(index int, priority int64) { w.jobs[index].priority = uint32(priority) }

func (w *Waits) setReason(index int, reason job.Reason) {
	at := slices.Index(w.reasons, reason) // There are only a few.
	if at < 0 {
		at = len(w.reasons)
		w.reasons = append(w.reasons, reason)
	}
	w.jobs[index].reason = int32(at)
}

func (w *Waits) setStart(index int, at time.Time, nodes []string) {
	w.jobs[index].start = int32(len(w.starts))
	w.starts = append(w.starts, expectedStart{at, nodes})
}
