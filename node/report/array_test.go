package report

import (
	"testing"

	"skerry/job"
)

func waitingArray(t *testing.T, indexes string) *job.Job {
	array, err := job.ParseArray(indexes)
	if err != nil {
		t.Fatal(err)
	}
	array.ID = 7
	return &job.Job{ID: 7, State: job.Pending, Array: array}
}

func TestAReportDoesNotGrowWithTheWaitingElements(t *testing.T) {
	a := subjectOf([]*job.Job{waitingArray(t, "1-1000000:2,2")}).Array()
	if a.Elements != 500_001 || a.States[0].Indexes != "1-3,5-999999:2" {
		t.Errorf("it has %d elements: %.60s", a.Elements, a.States[0].Indexes)
	}
	if label := labelOf(waitingArray(t, "1-60000:3,2-60000:3")); label != "7_*" {
		t.Errorf("the label is %.60s", label)
	}
}
