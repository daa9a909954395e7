package sched

import (
	"fmt"
	"math"
	"testing"
	"time"

	"skerry/job"
)

// Each member keeps some jobs waiting, and every job runs to its limit.
func TestBusyAccountsGetTheirSharesOnAClusterOfAnySize(t *testing.T) {
	for _, c := range []struct {
		cpus, rounds int
		length       time.Duration
	}{{1, 8, time.Second}, {2, 40, time.Hour}, {3, 40, time.Hour}, {4, 1, time.Second}, {16, 4, 24 * time.Hour}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			w := newWorld()
			w.nodes = []Node{{Name: "n1", Hardware: hardware(c.cpus, 1, 1, 0, "")}}
			w.policy.Accounts = []Account{
				{Name: "many", Users: []string{"u1", "u2", "u3", "u4", "u5"}, Shares: 1},
				{Name: "two", Users: []string{"ann", "bob"}, Shares: 3},
			}
			started := map[string]float64{}
			for range c.rounds {
				w.keepWaiting(c.cpus, c.length)
				for _, j := range w.commit(Pass(w.now, w.snapshot())) {
					started[j.Request.Account]++
					started[j.User.Name]++
				}
				w.runToNextEnd(Plan{})
			}
			all := float64(c.cpus * c.rounds)
			if math.Abs(started["two"]/all-0.75) > 0.03 || math.Abs(started["ann"]-started["bob"]) > max(1, all/20) {
				t.Errorf("the starts were %v", started)
			}
		})
	}
}

// keepWaiting gives each member of an account so many waiting jobs.
func (w *world) keepWaiting(count int, length time.Duration) {
	waiting := map[string]int{}
	for _, j := range w.pending {
		waiting[j.User.Name]++
	}
	for _, account := range w.policy.Accounts {
		for _, name := range account.Users {
			for range count - waiting[name] {
				must(w.submit(job.Job{User: userNamed(name), Request: job.Request{TimeLimit: length}}))
			}
		}
	}
}

func TestAWideJobIsNotStarvedByAnotherAccountsSmallOnes(t *testing.T) {
	w := newWorld()
	w.nodes = []Node{{Name: "n1", Hardware: hardware(8, 1, 1, 0, "")}}
	w.policy.Accounts = []Account{{Name: "small", Users: []string{"ann"}, Shares: 100}}
	for hours := range 8 {
		request := job.Request{TimeLimit: time.Duration(1+hours) * time.Hour}
		must(w.submit(job.Job{User: userNamed("ann"), Request: request}))
	}
	w.commit(Pass(w.now, w.snapshot()))
	wide := must(w.submit(job.Job{User: userNamed("eve"), Request: job.Request{Shape: job.Shape{Tasks: 8}}}))
	for findJob(w.pending, wide) >= 0 {
		if w.now.Sub(epoch) > 24*time.Hour {
			t.Fatal("the wide job has waited for a day")
		}
		w.keepWaiting(8, 3*time.Hour)
		w.runToNextEnd(Plan{})
		w.commit(Pass(w.now, w.snapshot()))
	}
}
