package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

func TestStatusOfABusyLabFitsAScreen(t *testing.T) {
	view := &api.ClusterView{Leader: "n0"}
	now := time.Now()
	limits := []contract.UnenforcedLimit{
		{What: "memory", Why: "a", Remedy: "be root"},
		{What: "pids", Why: "b", Remedy: "be root"},
	}
	for i := range 140 {
		view.Nodes = append(view.Nodes, api.Node{
			Name: fmt.Sprint("n", i), Island: fmt.Sprint("rack", i/20), CPUs: 2, UsedCPUs: i % 3, Unenforced: limits,
		})
	}
	n := &view.Nodes[7]
	n.GPUs = make([]topology.GPU, 2)
	n.OffGPUs = []int{1}
	n.GPUDrains = map[int]api.Notice{1: {By: "ann", Reason: "ECC errors"}}
	for week := 12; week > 0; week-- {
		view.Reservations = append(view.Reservations, job.Reservation{
			Name: fmt.Sprint("week", week), Start: now.AddDate(0, 0, 7*week),
		})
	}
	text := NewStatus(api.Overview{View: view}).Text(false)
	if strings.Count(text, "\n") > 24 {
		t.Errorf("it is over 24 lines:\n%s", text)
	}
	for _, want := range []string{
		"rack6", "Reservation week1:", "8 later reservations", "cannot enforce memory, pids",
		"n7: GPU 1 is out of service, drained by ann: ECC errors",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}

func TestStatusNamesJobsThatCanNeverStart(t *testing.T) {
	var jobs []*job.Job
	reasons := []job.Reason{sched.Resources, sched.PartitionConfig, sched.HeldByUser, sched.ReservationDeleted}
	for i, reason := range reasons {
		j := &job.Job{ID: job.ID(i + 1), State: job.Pending}
		j.Wait.Reason = reason
		jobs = append(jobs, j)
	}
	got := NewStatus(api.Overview{View: &api.ClusterView{}, Jobs: jobs}).Problems
	if len(got) != 1 || got[0].What != "job 2 and 1 more can never start as things are set up" {
		t.Errorf("got %v", got)
	}
}
