package sched

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/sched/step"
	"skerry/topology"
)

func oneNode(t *testing.T, cpus int, jobs ...job.Job) *world {
	w := newWorld()
	w.nodes = []Node{{Name: "n1", Hardware: hardware(cpus, 1, 1, 0, "")}}
	for _, j := range jobs {
		if _, err := w.submit(j); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func TestAPassThatStopsAtItsBoundAsksForAnother(t *testing.T) {
	w := oneNode(t, maxStarts+10, job.Job{Array: must(job.ParseArray("0-9999"))})
	plan := Pass(w.now, w.snapshot())
	if len(plan.Starts) != maxStarts || !plan.Wake.Equal(w.now) || *plan.Starts[maxStarts-1].Index != maxStarts-1 {
		t.Fatalf("%d starts, wake at %v", len(plan.Starts), plan.Wake)
	}
	w.commit(plan)
	plan = Pass(w.now, w.snapshot())
	if len(plan.Starts) != 10 || plan.Wake.Equal(w.now) {
		t.Fatalf("then %d starts, wake at %v", len(plan.Starts), plan.Wake)
	}
}

func TestAllocsMayNameWhatIsGone(t *testing.T) {
	w := oneNode(t, 2, job.Job{}, job.Job{})
	w.running = []*job.Job{{ID: 9, State: job.NodeFail, Partition: "gone", Allocation: job.Allocation{
		{Node: "gone", CPUs: []int{0}}, {Node: "n1", CPUs: []int{0, 7}, GPUs: []int{3, 99}},
	}}}
	plan := Pass(w.now, w.snapshot())
	startsOnCPU1 := len(plan.Starts) == 1 && slices.Equal(plan.Starts[0].Allocation[0].CPUs, []int{1})
	if !startsOnCPU1 || !plan.Waits.At(1).Start.IsZero() {
		t.Fatalf("%+v", plan)
	}
	noNodes := Snapshot{Cluster: NewCluster(nil, Policy{}, nil), Pending: w.pending}
	if x := Explain(w.now, noNodes, 1); x.Wait.Reason != PartitionConfig {
		t.Fatalf("with no nodes: %+v", x)
	}
}

func TestASuspendedJobKeepsItsResourcesForNoKnownTime(t *testing.T) {
	hour := job.Job{Request: job.Request{TimeLimit: time.Hour}}
	w := oneNode(t, 1, hour, hour)
	w.commit(Pass(w.now, w.snapshot()))
	w.running[0].State = job.Suspended
	w.running[0].SuspendedAt = w.now
	if wait := Pass(w.now, w.snapshot()).Waits.At(0); wait.Reason != Resources || !wait.Start.IsZero() {
		t.Fatalf("%+v", wait)
	}
}

func TestAGPUOutOfServiceIsWaitedFor(t *testing.T) {
	w := newWorld()
	w.nodes = []Node{{Name: "g1", Hardware: hardware(8, 1, 1, 2, ""), OffGPUs: []int{0}}}
	for _, gpus := range []int{2, 1} {
		must(w.submit(job.Job{Request: job.Request{SharedShape: &job.Shape{GPUs: gpus}}}))
	}
	plan := Pass(w.now, w.snapshot())
	startsOnGPU1 := len(plan.Starts) == 1 && slices.Equal(plan.Starts[0].Allocation[0].GPUs, []int{1})
	if plan.Waits.At(0).Reason != NodesDown || !startsOnGPU1 {
		t.Fatalf("%+v", plan)
	}
}

func TestABookingFollowsItsCardWhenTheListShifts(t *testing.T) {
	w := newWorld()
	w.nodes = []Node{{Name: "g1", Hardware: hardware(8, 1, 1, 3, "a100"), OffGPUs: []int{0}}}
	w.nodes[0].Hardware.GPUs[2].Model = "t4"
	oneGPU := job.Job{Request: job.Request{SharedShape: &job.Shape{GPUs: 1, CPUsPerTask: 1}}}
	oneA100 := oneGPU
	oneA100.Request.EditShape().GPUType = "a100"
	must(w.submit(oneA100))
	first := w.commit(Pass(w.now, w.snapshot()))[0]

	w.nodes[0].Hardware.GPUs = w.nodes[0].Hardware.GPUs[1:]
	w.nodes[0].OffGPUs = nil
	must(w.submit(oneGPU))
	must(w.submit(oneGPU))
	started := w.commit(Pass(w.now, w.snapshot()))
	if len(started) != 1 || started[0].Allocation[0].Pools[0].Device.Address != "slot2" {
		t.Fatalf("beside %+v, the pass starts %+v", first.Allocation, started)
	}
	request := job.StepRequest{Shape: job.Shape{GPUs: 1, GPUType: "a100"}}
	planned, _, err := step.Plan(w.snapshot().Cluster, first, request)
	if err != nil || !slices.Equal(planned.Allocs[0].GPUs, []int{1}) {
		t.Errorf("a step of the first job gets %+v: %v", planned, err)
	}
}

func TestALicenceIsBookedUntilEveryNodeHasReleasedItsJob(t *testing.T) {
	w := oneNode(t, 2)
	w.nodes = append(w.nodes, Node{Name: "n2", Hardware: w.nodes[0].Hardware})
	w.policy.Resources = listOf(0, 0, 1)
	for _, nodes := range []int{2, 1} {
		shape := &job.Shape{MinNodes: nodes, Resources: listOf(0, 0, 1)}
		must(w.submit(job.Job{Request: job.Request{SharedShape: shape}}))
	}
	w.commit(Pass(w.now, w.snapshot()))[0].Allocation[0].Released = true
	if plan := Pass(w.now, w.snapshot()); len(plan.Starts) > 0 {
		t.Errorf("%+v", plan)
	}
}

func TestPrioritiesFallInTheOrderOfTheQueue(t *testing.T) {
	nice := func(n int) job.Job { return job.Job{Request: job.Request{Nice: n}} }
	w := oneNode(t, 1, job.Job{Priority: 5}, job.Job{Priority: 1},
		nice(-5), nice(0), nice(10), nice(1000), job.Job{Hold: job.HeldByUser})
	waits := Pass(w.now, w.snapshot()).Waits
	for i := 1; i < len(w.pending); i++ {
		if waits.At(i).Priority >= waits.At(i-1).Priority || waits.At(len(w.pending)-1).Priority != 0 {
			t.Fatalf("%+v", waits)
		}
	}
}

func TestTheLedgerIsAValue(t *testing.T) {
	w := oneNode(t, 2, job.Job{User: userNamed("ann")}, job.Job{User: userNamed("ann")})
	w.commit(Pass(w.now, w.snapshot()))
	w.now = w.now.Add(time.Hour)
	w.end(1)
	old := w.ledger
	stored := wire.Marshal(w.ledger)
	w.end(2)
	if !slices.Equal(stored, wire.Marshal(old)) {
		t.Error("charging changed the old ledger")
	}
	s := w.snapshot()
	want := Standings(w.now, s)
	s.Ledger = Ledger{}
	err := wire.Unmarshal(wire.Marshal(w.ledger), &s.Ledger)
	if err != nil || !reflect.DeepEqual(Standings(w.now, s), want) || want[0].Usage < 7000 {
		t.Errorf("%v: %+v became %+v", err, want, Standings(w.now, s))
	}
}

func TestNeed(t *testing.T) {
	for _, c := range []struct {
		shape job.Shape
		want  job.Amount
	}{
		{job.Shape{}, job.Amount{Nodes: 1, Tasks: 1, CPUs: 1}},
		{
			job.Shape{MinNodes: 2, MaxNodes: 4, TasksPerNode: 3, CPUsPerTask: 2, MemPerNode: 5},
			job.Amount{Nodes: 2, Tasks: 6, CPUs: 12, Memory: 10},
		},
		{
			job.Shape{Tasks: 5, TasksPerNode: 2, GPUsPerNode: 1},
			job.Amount{Nodes: 3, Tasks: 5, CPUs: 5, GPUs: 3},
		},
		{
			job.Shape{Nodes: []string{"a", "b", "a"}, GPUs: 4, CPUsPerGPU: 3},
			job.Amount{Nodes: 2, Tasks: 2, CPUs: 12, GPUs: 4},
		},
		{
			job.Shape{MinNodes: 2, Resources: listOf(1, 5, 3)},
			job.Amount{Nodes: 2, Tasks: 2, CPUs: 2, Others: listOf(2, 10, 3)},
		},
	} {
		if got := Need(&job.Job{Request: job.Request{SharedShape: &c.shape}}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v needs %+v, not %+v", c.shape, c.want, got)
		}
	}
}

// busyCluster has nodes of 64 CPUs in four islands, with GPUs on every tenth. It is filled
// with jobs of 50 users; then a few end, so that a pass has starts, planned starts and backfill.
func busyCluster(nodes, waiting int) *world {
	return busyClusterWith(gpuLoad{nodes: 10, jobs: 20}, nodes, waiting)
}

// gpuLoad says how rare the nodes and the jobs with GPUs are, and how rare a share is among those jobs.
// Each is one in so many, or none for zero. Where there are shares, the cards are of three sizes.
type gpuLoad struct{ nodes, jobs, shares int }

func busyClusterWith(gpus gpuLoad, nodes, waiting int) *world {
	w := newWorld()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range nodes {
		n := Node{Name: fmt.Sprint("n", i), Island: fmt.Sprint(i / 250), Switch: i / 25}
		n.Hardware = hardware(64, 2, 2, 0, "")
		if gpus.nodes > 0 && i%gpus.nodes == 0 {
			n.Hardware = hardware(64, 2, 2, 4, "")
		}
		for gpu := 0; gpus.shares > 0 && gpu < len(n.Hardware.GPUs); gpu++ {
			n.Hardware.GPUs[gpu].Memory = 24 * topology.GiB << (i % 3)
		}
		w.nodes = append(w.nodes, n)
	}
	add := func() {
		s := job.Shape{CPUsPerTask: 1 + random.IntN(32), MemPerNode: job.Bytes(1+random.IntN(64)) * topology.GiB}
		if gpus.jobs > 0 && random.IntN(gpus.jobs) == 0 {
			s.GPUsPerNode = 1
			if gpus.shares > 0 && random.IntN(gpus.shares) == 0 {
				s.GPUsPerNode = 0
				s.Resources = listOf(0, job.Bytes(1+random.IntN(20))*topology.GiB, 0)
			}
		}
		if random.IntN(10) == 0 {
			s.MinNodes = 1 + random.IntN(min(16, nodes))
			s.MaxNodes = s.MinNodes
			s.Exclusive = job.ExclusiveNode
			s.GPUsPerNode = 0
		}
		w.lastID++
		w.pending = append(w.pending, &job.Job{
			ID: w.lastID, State: job.Pending, Submitted: w.now, User: userNamed(fmt.Sprint("u", random.IntN(50))),
			Request: job.Request{SharedShape: &s, TimeLimit: time.Duration(10+random.IntN(2000)) * time.Minute},
		})
	}
	for range 4 * nodes {
		add()
	}
	for len(w.commit(Pass(w.now, w.snapshot()))) > 0 {
		w.now = w.now.Add(time.Second)
	}
	for _, j := range w.running[:len(w.running)/100+1] {
		w.end(j.ID)
	}
	w.pending = nil
	for range waiting {
		add()
	}
	return w
}

func BenchmarkPass(b *testing.B) {
	for _, size := range [][2]int{{4, 10}, {1000, 10_000}, {1000, 100_000}} {
		b.Run(fmt.Sprintf("nodes=%d/waiting=%d", size[0], size[1]), func(b *testing.B) {
			w := busyCluster(size[0], size[1])
			s := w.snapshot()
			starts := 0
			b.ReportAllocs()
			for b.Loop() {
				starts = len(Pass(w.now, s).Starts)
			}
			b.ReportMetric(float64(starts), "starts")
		})
	}
}

// Every case has 1,000 users, and each account has ten of them.
func BenchmarkPassByAccounts(b *testing.B) {
	const users, membersEach = 1000, 10
	for _, c := range []struct {
		name    string
		account *Account
	}{
		{"none", nil},
		{"shares", &Account{}},
		{"limits", &Account{Limits: Limits{CPUs: new(700)}, Budget: &Budget{CPUHours: new(1e6), Per: Month}}},
	} {
		for _, waiting := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/waiting=%d", c.name, waiting), func(b *testing.B) {
				w := busyCluster(1000, waiting)
				for i := 0; c.account != nil && i < users/membersEach; i++ {
					account := *c.account
					account.Name = fmt.Sprint("a", i)
					account.Shares = 1 + i%3
					for member := range membersEach {
						account.Users = append(account.Users, fmt.Sprint("u", i*membersEach+member))
					}
					w.policy.Accounts = append(w.policy.Accounts, account)
				}
				for i, j := range slices.Concat(w.running, w.pending) {
					j.User = userNamed(fmt.Sprint("u", i%users))
					j.Request.Account = fmt.Sprint("a", i%users/membersEach)
				}
				s := w.snapshot()
				starts := 0
				b.ReportAllocs()
				for b.Loop() {
					starts = len(Pass(w.now, s).Starts)
				}
				b.ReportMetric(float64(starts), "starts")
			})
		}
	}
}

func BenchmarkPassByGPUs(b *testing.B) {
	for _, c := range []struct {
		name string
		gpus gpuLoad
	}{
		{"none", gpuLoad{}},
		{"whole", gpuLoad{nodes: 1, jobs: 2}},
		{"shared", gpuLoad{nodes: 1, jobs: 2, shares: 2}},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := busyClusterWith(c.gpus, 1000, 10_000)
			s := w.snapshot()
			starts := 0
			for b.Loop() {
				starts = len(Pass(w.now, s).Starts)
			}
			b.ReportMetric(float64(starts), "starts")
		})
	}
}

func BenchmarkAnswers(b *testing.B) {
	w := busyCluster(1000, 100_000)
	s := w.snapshot()
	b.Run("Admit", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := Admit(w.now, s, w.pending[0]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Explain", func(b *testing.B) {
		for b.Loop() {
			Explain(w.now, s, w.lastID)
		}
	})
	b.Run("Estimates", func(b *testing.B) {
		for b.Loop() {
			Estimates(w.now, s)
		}
	})
}

func BenchmarkPlanStepAfter10000(b *testing.B) {
	w := busyCluster(4, 0)
	j := *w.running[0]
	c := w.snapshot().Cluster
	for id := range job.StepID(10_000) {
		j.Steps = append(j.Steps, &job.Step{ID: id, State: job.Completed})
	}
	for b.Loop() {
		if planned, _, err := step.Plan(c, &j, job.StepRequest{}); planned == nil {
			b.Fatal(err)
		}
	}
}
