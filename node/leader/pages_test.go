package leader

import (
	"slices"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
)

// batchedHistory gives its jobs in batches of a thousand.
type batchedHistory struct{ testHistory }

func (h batchedHistory) Query(_ *api.HistoryFilter, after uint64) ([]*job.Job, uint64, error) {
	next := after + 1000
	if next >= uint64(len(h.testHistory)) {
		return h.testHistory[after:], 0, nil
	}
	return h.testHistory[after:next], next, nil
}

func TestAListingComesInBoundedPagesOrWhole(t *testing.T) {
	const live, total = 2500, 5000
	var jobs []*job.Job
	for i := range total {
		request := job.Request{Comment: strings.Repeat("c", 500)}
		jobs = append(jobs, &job.Job{ID: job.ID(i + 1), State: job.Pending, Request: request})
	}
	for _, fold := range []bool{false, true} {
		for _, paged := range []bool{false, true} {
			l := &listing{
				call:   &activeCall{Call: &protocol.Call{Request: api.Request{Paged: paged}, Stream: true}},
				filter: &api.JobFilter{},
				fold:   fold,
				jobs:   slices.Clone(jobs[:live]),
				rows:   &api.HistoryFilter{},
			}
			var got []*job.Job
			for more := true; more; {
				reply := l.nextPage(batchedHistory{jobs[live:]})
				page, err := api.Jobs.Decode(reply.Body)
				if err != nil {
					t.Fatal(err)
				}
				isTooLarge := len(reply.Body) > maxPageBytes+2*wire.Size(jobs[0]) || len(page.Jobs) > maxPageJobs
				if paged && isTooLarge || !paged && reply.More {
					t.Fatalf("paged %t: a page has %d jobs in %d bytes", paged, len(page.Jobs), len(reply.Body))
				}
				got = append(got, page.Jobs...)
				more = reply.More
			}
			if !slices.EqualFunc(got, jobs, func(a, b *job.Job) bool { return a.ID == b.ID }) {
				t.Errorf("paged %t, folded %t: got %d jobs, or in the wrong order", paged, fold, len(got))
			}
		}
	}
}
