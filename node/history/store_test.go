package history

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

var quiet = slog.New(slog.DiscardHandler)

var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rowOf makes job n, of one of ten users. It runs for an hour, and ends n times the spacing after the origin.
func rowOf(n int, spacing time.Duration) state.Row {
	ended := origin.Add(time.Duration(n) * spacing)
	batchStep := &job.Step{
		ID:     job.BatchStep,
		Name:   "batch",
		State:  job.Completed,
		Allocs: []job.StepAlloc{{Node: "n1", Result: &job.StepResult{}}},
	}
	return state.Row{Number: uint64(n), Job: &job.Job{
		ID:    job.ID(n),
		State: job.Completed,
		User:  job.User{UID: uint32(n % 10), Name: "someone"},
		Request: job.Request{
			Name:    fmt.Sprint("job-", n),
			Batch:   true,
			WorkDir: "/home/someone/project",
			Command: "/home/someone/project/run.sh",
		},
		Submitted:  ended.Add(-time.Hour),
		Started:    ended.Add(-time.Hour),
		Ended:      ended,
		Allocation: job.Allocation{{Node: "n1", CPUs: []int{0}, Memory: 1 << 30, Released: true}},
		Steps:      []*job.Step{batchStep},
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *Store {
	s, err := Open(path, quiet)
	must(t, err)
	s.repairTimeout = 0
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func filled(t testing.TB, count int, spacing time.Duration) *Store {
	s := open(t, filepath.Join(t.TempDir(), "history.db"))
	for n := 1; n <= count; n++ {
		s.Add([]state.Row{rowOf(n, spacing)})
		if n%20_000 == 0 || n == count {
			must(t, s.Flush())
		}
	}
	return s
}

func ids(t testing.TB, s *Store, f api.HistoryFilter) (found []job.ID) {
	t.Helper()
	for after := uint64(0); ; {
		jobs, next, err := s.Query(&f, after)
		must(t, err)
		for _, j := range jobs {
			found = append(found, j.ID)
		}
		after = next
		if next == 0 {
			return found
		}
	}
}

func expect(t *testing.T, got []job.ID, want ...job.ID) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func byRef(refs ...job.Ref) api.HistoryFilter {
	return api.HistoryFilter{JobFilter: api.JobFilter{Refs: refs}}
}

func TestQueriesByIDUserAndTime(t *testing.T) {
	s := filled(t, maxBatchRows+100, time.Hour)
	expect(t, ids(t, s, byRef(job.Ref{ID: 77}, job.Ref{ID: 5}, job.Ref{ID: 99999})), 5, 77)
	day := api.HistoryFilter{Since: origin.Add(48 * time.Hour), Until: origin.Add(72 * time.Hour)}
	if got := ids(t, s, day); len(got) != 26 || got[0] != 48 || got[25] != 73 {
		t.Errorf("the jobs that overlap the third day are %v", got)
	}
	day.UIDs = []uint32{3}
	expect(t, ids(t, s, day), 53, 63, 73)
	if got := ids(t, s, api.HistoryFilter{}); len(got) != maxBatchRows+100 || !slices.IsSorted(got) {
		t.Errorf("paging gave %d rows", len(got))
	}
}

func TestUsersAreFoundByNameOrNumber(t *testing.T) {
	s := filled(t, 3, time.Hour)
	renamed := rowOf(13, time.Hour)
	renumbered := rowOf(14, time.Hour)
	renamed.Number = 4
	renamed.Job.User.Name = "ann"
	renumbered.Number = 5
	renumbered.Job.User.Name = "ann"
	s.Add([]state.Row{renamed, renumbered})
	of := func(names []string, uids ...uint32) []job.ID {
		return ids(t, s, api.HistoryFilter{JobFilter: api.JobFilter{Users: names, UIDs: uids}})
	}
	expect(t, of([]string{"ann"}), 13, 14)
	expect(t, of([]string{"3"}, 3), 3, 13)
	expect(t, of([]string{"ann"}, 1), 1, 13, 14)
	expect(t, of([]string{"bob"}))
}

func TestLaterRowsCorrectEarlierOnesAndReplayIsHarmless(t *testing.T) {
	s := filled(t, 3, time.Hour)
	corrected := rowOf(2, time.Hour)
	second := rowOf(2, time.Hour)
	corrected.Number = 4
	corrected.Rerun = true
	corrected.Job.State = job.Requeued
	second.Number = 5
	second.Job.Attempt = 1
	s.Add([]state.Row{corrected, second, rowOf(1, time.Hour), rowOf(2, time.Hour)})
	expect(t, ids(t, s, api.HistoryFilter{}), 1, 3, 2)
	requeued := api.JobFilter{States: []job.State{job.Requeued}}
	expect(t, ids(t, s, api.HistoryFilter{Duplicates: true, JobFilter: requeued}), 2)
	expect(t, ids(t, s, api.HistoryFilter{Duplicates: true}), 1, 3, 2, 2)
}

func TestAGapIsFilledFromAnotherReplica(t *testing.T) {
	whole := filled(t, 6, time.Hour)
	s := filled(t, 2, time.Hour)
	s.Expect(5)
	s.Add([]state.Row{rowOf(6, time.Hour)})
	if gap := s.Gap(); gap != (Range{2, 5}) {
		t.Fatalf("the gap is %v", gap)
	}
	if _, _, err := s.Rows(Range{Last: 6}); !errors.Is(err, ErrIncomplete) {
		t.Errorf("asked for rows that it lacks, it says %v", err)
	}
	if _, _, err := s.Query(&api.HistoryFilter{}, 0); !errors.Is(err, ErrIncomplete) {
		t.Errorf("asked for jobs that it lacks, it says %v", err)
	}
	rows, covered, err := whole.Rows(s.Gap())
	must(t, errors.Join(err, s.Fill(rows, covered)))
	expect(t, ids(t, s, api.HistoryFilter{}), 1, 2, 3, 4, 5, 6)
	if !s.Gap().Empty() {
		t.Errorf("the gap is still %v", s.Gap())
	}
}

func TestRowsAfterARewindTakeTheNumbersOfThoseDropped(t *testing.T) {
	s := filled(t, 5, time.Hour)
	s.Rewind(3)
	later := rowOf(100_004, time.Hour)
	later.Number = 4
	s.Add([]state.Row{later})
	expect(t, ids(t, s, api.HistoryFilter{}), 1, 2, 3, 100_004)
	must(t, s.Verify(t.Context()))
}

func TestRowsThatAFullDiskRefusesAreStillRead(t *testing.T) {
	s := filled(t, 3, time.Hour)
	corrected := rowOf(2, time.Hour)
	corrected.Number = 4
	corrected.Job.State = job.Failed
	corrected.Job.Request.Name = strings.Repeat("large", 1<<20)
	s.file.db.MaxSize = 1 << 20
	s.Add([]state.Row{corrected, rowOf(5, time.Hour)})
	if s.Flush() == nil {
		t.Fatal("the rows fit")
	}
	expect(t, ids(t, s, api.HistoryFilter{}), 1, 3, 2, 5)
	expect(t, ids(t, s, api.HistoryFilter{JobFilter: api.JobFilter{States: []job.State{job.Completed}}}), 1, 3, 5)
	if rows, _, err := s.Rows(Range{3, 5}); err != nil || len(rows) != 2 {
		t.Errorf("a backup would get %d of the 2 rows: %v", len(rows), err)
	}
	s.file.db.MaxSize = 0
}

// With no list of free pages on disk, opening would read the whole file.
func TestOpeningNeedsNoScan(t *testing.T) {
	if s := filled(t, 1, time.Minute); s.file.db.NoFreelistSync {
		t.Error("the list of free pages is not stored")
	}
}

func TestPruneRemovesOnlyOldJobs(t *testing.T) {
	s := filled(t, 5, time.Hour)
	_, err := s.Prune(origin.Add(4 * time.Hour))
	must(t, err)
	expect(t, ids(t, s, api.HistoryFilter{}), 4, 5)
	expect(t, ids(t, s, byRef(job.Ref{ID: 1})))
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	s, err := Open(path, quiet)
	must(t, err)
	s.meta.Format = api.Format + 1
	s.dirty = true
	must(t, s.Close())
	if _, err := Open(path, quiet); err == nil || !strings.Contains(err.Error(), "upgrade skerry") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkQuery asks of ten users who each end 1,000 jobs a day.
func BenchmarkQuery(b *testing.B) {
	const spacing = 24 * time.Hour / 10_000
	for _, count := range []int{100_000, 1_000_000} {
		s := filled(b, count, spacing)
		oneUser := api.JobFilter{UIDs: []uint32{3}}
		for name, f := range map[string]api.HistoryFilter{
			"job":       {JobFilter: api.JobFilter{Refs: []job.Ref{{ID: job.ID(count / 2)}}}},
			"first-day": {JobFilter: oneUser, Since: origin, Until: origin.Add(24 * time.Hour)},
		} {
			b.Run(fmt.Sprintf("rows=%d/%s", count, name), func(b *testing.B) {
				for b.Loop() {
					if len(ids(b, s, f)) == 0 {
						b.Fatal("found nothing")
					}
				}
			})
		}
	}
}
