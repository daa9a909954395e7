package report

import (
	"reflect"
	"slices"
	"testing"

	"skerry/job"
	"skerry/node/api"
)

func subjectOf(pages ...[]*job.Job) *Subject {
	s := new(Subject)
	for _, jobs := range pages {
		_ = s.AddPage(api.Explained{JobList: api.JobList{Now: noon(), Cluster: "lab", Jobs: jobs}})
	}
	return s
}

func TestAnArrayReadsTheSameInPagesOfAnyOrder(t *testing.T) {
	var jobs []*job.Job
	for index := range 30 {
		j := completedJob()
		j.ID = job.ID(7 + index)
		j.Array = &job.Array{ID: 7, Index: index, Count: 30}
		if index%7 == 3 {
			j.State = job.Failed
		}
		jobs = append(jobs, j)
	}
	whole := subjectOf(jobs).Array()
	slices.Reverse(jobs)
	paged := subjectOf(nil, jobs[:11], jobs[11:]).Array()
	if !reflect.DeepEqual(whole, paged) || paged.Failed != "3-24:7" {
		t.Errorf("whole: %+v\nin pages: %+v", whole, paged)
	}
}
