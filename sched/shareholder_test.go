package sched

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"skerry/job"
	"skerry/topology"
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
	wide := must(w.submit(job.Job{User: userNamed("eve"), Request: job.Request{SharedShape: &job.Shape{Tasks: 8}}}))
	for findJob(w.pending, wide) >= 0 {
		if w.now.Sub(epoch) > 24*time.Hour {
			t.Fatal("the wide job has waited for a day")
		}
		w.keepWaiting(8, 3*time.Hour)
		w.runToNextEnd(Plan{})
		w.commit(Pass(w.now, w.snapshot()))
	}
}

// Ann keeps the account at its limit with jobs of one GPU, whose ends never coincide.
func TestAMemberIsNotStarvedUnderTheAccountsLimit(t *testing.T) {
	for name, c := range map[string]struct {
		limits     Limits
		gpuType    string
		partitions []string
	}{
		"all GPUs":       {limits: Limits{GPUs: new(8)}},
		"a type":         {limits: Limits{GPUsOfType: []topology.Counted{{Name: "a100", Count: 8}}}, gpuType: "a100"},
		"two partitions": {limits: Limits{GPUs: new(8)}, partitions: []string{"own", "main"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.nodes = []Node{{Name: "n1", Hardware: hardware(64, 1, 1, 10, "a100")}}
			w.policy.Partitions = []Partition{{Name: "main"}, {Name: "own", Priority: 10}}
			w.policy.Accounts = []Account{{Name: "vision", Users: []string{"ann", "bob"}, Limits: c.limits}}
			submit := func(user string, gpus int, limit time.Duration) job.ID {
				shape := job.Shape{GPUs: gpus, GPUType: c.gpuType}
				request := job.Request{SharedShape: &shape, TimeLimit: limit, Partitions: c.partitions}
				return must(w.submit(job.Job{User: userNamed(user), Request: request}))
			}
			for i := range 100 {
				submit("ann", 1, time.Duration(60+i)*time.Minute)
			}
			w.commit(Pass(w.now, w.snapshot()))
			large := submit("bob", 6, time.Hour)
			for findJob(w.pending, large) >= 0 {
				if w.now.Sub(epoch) > 2*time.Hour {
					t.Fatal("the large job still waits, though all that ran before it have ended")
				}
				w.runToNextEnd(Plan{})
				w.commit(Pass(w.now, w.snapshot()))
			}
		})
	}
}

// Three groups and a user in no account always have jobs of unlike sizes and lengths waiting, which arrive one at a
// time. Some of the jobs have no time limit, and the rest end well before theirs.
func TestAccountsGetTheirSharesInAStreamOfUnlikeJobs(t *testing.T) {
	const gpus, days, waitingEach = 32, 14, 4
	w := newWorld()
	for i := range gpus / 8 {
		w.nodes = append(w.nodes, Node{Name: fmt.Sprint("g", i), Hardware: hardware(64, 1, 1, 8, "a100")})
	}
	w.policy.Accounts = []Account{
		{Name: "vision", Users: []string{"ann", "bob"}, Shares: 3},
		{Name: "robots", Users: []string{"cat", "dan", "eve"}, Shares: 2},
	}
	// Each has a most for GPUs and hours, and a due out of 36.
	users := []struct {
		name             string
		gpus, hours, due int
	}{{"ann", 1, 2, 9}, {"bob", 8, 12, 9}, {"cat", 2, 24, 4}, {"dan", 4, 4, 4}, {"eve", 1, 8, 4}, {"fay", 8, 6, 6}}
	random := rand.New(rand.NewPCG(1, 2))
	lengths := map[job.ID]time.Duration{}
	had := map[string]float64{}
	all := 0.0
	const tick = 15 * time.Minute
	for w.now.Sub(epoch) < days*24*time.Hour {
		for _, j := range w.running {
			had[j.User.Name] += float64(j.Allocation.Total().GPUs)
			all += float64(j.Allocation.Total().GPUs)
			if j.Elapsed(w.now) >= lengths[j.ID] {
				w.end(j.ID)
			}
		}
		for _, u := range users {
			waiting := filter(w.pending, func(j *job.Job) bool { return j.User.Name == u.name })
			if len(waiting) > 0 && timeWaited(w.now, waiting[0]) > 4*24*time.Hour {
				t.Fatalf("a job of %s has waited for four days", u.name)
			}
			for range waitingEach - len(waiting) {
				length := tick * time.Duration(1+random.IntN(4*u.hours))
				request := job.Request{SharedShape: &job.Shape{GPUsPerNode: 1 + random.IntN(u.gpus)}}
				if random.IntN(5) > 0 {
					request.TimeLimit = 2 * length
				}
				lengths[must(w.submit(job.Job{User: userNamed(u.name), Request: request}))] = length
			}
		}
		w.commit(Pass(w.now, w.snapshot()))
		w.now = w.now.Add(tick)
	}
	if inUse := all / float64(gpus*days*24*time.Hour/tick); inUse < 0.95 {
		t.Errorf("only %.2f of the GPUs were in use", inUse)
	}
	checkPart := func(due int, tolerance float64, names ...string) {
		got := 0.0
		for _, name := range names {
			got += 36 * had[name] / all
		}
		if math.Abs(got/float64(due)-1) > tolerance {
			t.Errorf("%v had %.1f, and were due %d", names, got, due)
		}
	}
	checkPart(18, 0.03, "ann", "bob")
	checkPart(12, 0.03, "cat", "dan", "eve")
	checkPart(6, 0.03, "fay")
	for _, u := range users { // Backfill gives an account's gaps to its members with narrow jobs.
		checkPart(u.due, 0.25, u.name)
	}
}
