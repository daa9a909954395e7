package history

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// storedArray has the array 1000. Its elements 1 to 100 ran as the jobs 1 to 100, and 101 to 200 were cancelled.
func storedArray(t *testing.T) *Store {
	s := open(t, filepath.Join(t.TempDir(), "history.db"))
	for n := 1; n <= 101; n++ {
		row := rowOf(n, time.Second)
		row.Job.Array = &job.Array{ID: 1000, Index: n}
		if n == 101 {
			row.Job.Array.Waiting = job.Indexes{{First: 101, Last: 200, Step: 1}}
		}
		s.Add([]state.Row{row})
	}
	must(t, s.Flush())
	return s
}

func TestOnlyTheRowsOfTheNamedElementsAreRead(t *testing.T) {
	s := storedArray(t)
	refs, _ := job.ParseRefs("1000_7,1000_[50-51],1000_150,1000_152")
	filter := &api.HistoryFilter{JobFilter: api.JobFilter{Refs: refs}}
	must(t, s.file.read(func(b buckets) error {
		numbers, err := b.candidates(NewPicker(filter), 0)
		if !slices.Equal(numbers, []uint64{7, 50, 51, 101}) {
			t.Errorf("the candidates are %v", numbers)
		}
		return err
	}))
	jobs, _, err := s.Query(filter, 0)
	must(t, err)
	if len(jobs) != 4 || jobs[3].Label() != "1000_[150,152]" {
		t.Errorf("there are %d jobs, and the last is %s", len(jobs), jobs[len(jobs)-1].Label())
	}
}

func TestAnElementThatFormat1IndexedIsFound(t *testing.T) {
	s := storedArray(t)
	must(t, s.file.write(s.meta, func(b buckets) error { return b.arrays.put(pack(1000, 7), []byte{}) }))
	refs, _ := job.ParseRefs("1000_7")
	expect(t, ids(t, s, api.HistoryFilter{JobFilter: api.JobFilter{Refs: refs}}), 7)
	must(t, s.Verify(t.Context()))
}
