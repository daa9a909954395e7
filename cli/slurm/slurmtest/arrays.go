package slurmtest

import (
	"testing"

	"skerry/job"
)

// WaitingArray makes the one job that stands for the waiting elements of an array of ada's.
func WaitingArray(t testing.TB, id job.ID, indexes string) *job.Job {
	t.Helper()
	array, err := job.ParseArray(indexes)
	if err != nil {
		t.Fatal(err)
	}
	array.ID = id
	return &job.Job{
		ID:        id,
		User:      ada,
		Request:   batchRequest("sweep", job.Shape{CPUsPerTask: 1}),
		State:     job.Pending,
		Partition: "gpu",
		Submitted: minutesAgo(20),
		Array:     array,
	}
}

// Elements makes a job for each of the waiting elements that shared stands for.
func Elements(shared *job.Job) []*job.Job {
	var elements []*job.Job
	for index := range shared.Array.Waiting.All() {
		element := *shared
		element.Array = &job.Array{ID: shared.Array.ID, Index: index}
		elements = append(elements, &element)
	}
	return elements
}
