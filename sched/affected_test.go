package sched

import (
	"fmt"
	"testing"
	"time"

	"skerry/job"
)

// BenchmarkAffected judges a full queue of unlike jobs on 1,000 nodes, which takes all the effort that is allowed.
func BenchmarkAffected(b *testing.B) {
	var nodes []Node
	for i := range 1000 {
		nodes = append(nodes, Node{Name: fmt.Sprint("n", i), Hardware: hardware(32, 1, 1, 0, "")})
	}
	before := NewCluster(nodes, Policy{Partitions: []Partition{{Name: "main", Default: true}}}, nil)
	after := NewCluster(nodes, Policy{Partitions: []Partition{{Name: "main", Default: true, MaxTime: time.Hour}}}, nil)
	var jobs []*job.Job
	for i := range 125_000 {
		request := job.Request{TimeLimit: time.Duration(i+1) * time.Second, Partitions: []string{"main"}}
		jobs = append(jobs, &job.Job{ID: job.ID(i + 1), State: job.Pending, Request: request})
	}
	for b.Loop() {
		affected, unjudged := Affected(time.Now(), before, after, jobs)
		b.ReportMetric(float64(len(affected)), "affected")
		b.ReportMetric(float64(unjudged), "unjudged")
	}
}
