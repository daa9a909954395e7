package history

import (
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// addOfOneUser adds rows as a mass cancel does, and leaves them unflushed.
func addOfOneUser(s *Store, first, last int) {
	for n := first; n <= last; n++ {
		row := rowOf(n, time.Millisecond)
		row.Job.User.UID = 1000
		s.Add([]state.Row{row})
	}
}

func TestAQueryDoesNotWaitForAFlush(t *testing.T) {
	const last = 2*maxBatchRows + 100
	s := filled(t, 10, time.Millisecond)
	addOfOneUser(s, 11, last)
	s.writeMu.Lock()
	defer s.writeMu.Unlock()

	expect(t, ids(t, s, byRef(job.Ref{ID: 5}, job.Ref{ID: last})), 5, last)
	if got := ids(t, s, api.HistoryFilter{}); len(got) != last || !slices.IsSorted(got) {
		t.Errorf("paging gave %d rows", len(got))
	}
	if jobs, _, err := s.Query(&api.HistoryFilter{}, 0); len(jobs) != maxBatchRows {
		t.Errorf("a batch has %d rows: %v", len(jobs), err)
	}
}

func TestRowsFlushedSinceAViewAreVisitedOnce(t *testing.T) {
	s := filled(t, 1, time.Millisecond)
	addOfOneUser(s, 2, 3)
	v, err := s.view()
	must(t, err)
	corrected := rowOf(2, time.Millisecond)
	corrected.Number = 4
	s.Add([]state.Row{corrected})
	must(t, s.Flush())

	var visited []job.ID
	_, err = v.eachCandidate(NewPicker(&api.HistoryFilter{}), 0, func(row state.Row) {
		visited = append(visited, row.Job.ID)
	})
	must(t, err)
	expect(t, visited, 1, 3, 2)
}

func TestTheFileClaimsOnlyTheBatchesThatItHas(t *testing.T) {
	s := filled(t, 0, time.Millisecond)
	addOfOneUser(s, 1, 3*maxBatchRows+1)
	must(t, s.writeBatch(nil))
	if stored, err := s.file.load(); stored.Last != maxBatchRows {
		t.Errorf("after one batch the file claims %d rows: %v", stored.Last, err)
	}
	must(t, s.Flush())
	if stored, err := s.file.load(); stored.Last != s.meta.Last || len(s.unflushed) > 0 {
		t.Errorf("after a flush the file claims %d rows: %v", stored.Last, err)
	}
}

func BenchmarkFlushOfMassCancel(b *testing.B) {
	for b.Loop() {
		s := filled(b, 0, time.Millisecond)
		addOfOneUser(s, 1, 20_000)
		must(b, s.Flush())
	}
}
