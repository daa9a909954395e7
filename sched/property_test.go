package sched

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/topology"
)

type drawer struct{ *rapid.T }

func (t drawer) upTo(n int) int { return rapid.IntRange(0, n).Draw(t.T, "n") }

// rarely is 0 most of the time, and otherwise from 1 to n.
func (t drawer) rarely(n int) int {
	if t.upTo(3) < 3 {
		return 0
	}
	return 1 + t.upTo(n-1)
}

func (t drawer) world(smt bool) *world {
	w := newWorld()
	w.policy.Partitions = []Partition{{Name: "main"}, {Name: "idle", Preemptible: true}}
	w.policy.CPUsKeptPerGPU = new(0)
	for i := range 1 + t.upTo(4) {
		n := Node{Name: fmt.Sprint("n", i), Island: fmt.Sprint(t.rarely(1)), Switch: t.upTo(2), Hardware: hardware(1+t.upTo(5), 1, 1, t.rarely(3), "")}
		if smt {
			n.Hardware = hardware(2+t.upTo(6), 1+t.upTo(1), 1+t.upTo(1), t.rarely(3), "")
		}
		w.nodes = append(w.nodes, n)
	}
	return w
}

// shape draws the options that bruteForce knows. They never contradict each other.
func (t drawer) shape(w *world) job.Shape {
	s := job.Shape{MinNodes: t.rarely(3), CPUsPerTask: 1 + t.rarely(2), SpanIslands: t.rarely(1) > 0, Switches: t.rarely(2)}
	if s.MinNodes > 0 {
		s.MaxNodes = s.MinNodes + t.rarely(2)
	}
	if t.upTo(2) > 0 {
		s.Tasks = max(1, s.MinNodes) + t.upTo(4)
	}
	s.TasksPerNode = t.rarely(3)
	if s.Tasks > 0 && s.TasksPerNode > 0 && s.MaxNodes > 0 {
		s.TasksPerNode = max(s.TasksPerNode, ceilDiv(s.Tasks, s.MaxNodes))
	}
	*[]*job.Bytes{&s.MemPerNode, &s.MemPerCPU}[t.upTo(1)] = job.Bytes(t.rarely(4)) * topology.GiB
	switch t.rarely(3) {
	case 1:
		s.GPUsPerNode = 1 + t.upTo(1)
	case 2:
		s.GPUsPerTask = 1
	case 3:
		s.GPUs = max(1, s.MinNodes, ceilDiv(s.Tasks, cmp.Or(s.TasksPerNode, many))) + t.upTo(2)
	}
	if name := w.nodes[t.upTo(len(w.nodes)-1)].Name; t.rarely(1) > 0 {
		*[]*[]string{&s.Nodes, &s.Exclude}[t.upTo(1)] = []string{name}
	}
	if t.rarely(2) == 1 {
		s.Exclusive = job.ExclusiveNode
	}
	return s
}

func (t drawer) job(w *world) job.Job {
	j := job.Job{User: userNamed(fmt.Sprint("u", t.upTo(2)))}
	j.Request = job.Request{Shape: t.shape(w), TimeLimit: time.Duration(t.upTo(5)) * time.Hour}
	return j
}

// gpusWanted is the GPUs that some tasks on a node need, apart from their part of --gpus.
func gpusWanted(s job.Shape, tasks int) int {
	return max(s.GPUsPerNode, tasks*s.GPUsPerTask, min(1, s.GPUs))
}

// bruteForce tries every way to deal tasks to nodes beside some running jobs.
func bruteForce(nodes []Node, running []*job.Job, s job.Shape, usable func(Node) bool) bool {
	free := make([]job.Amount, len(nodes))
	for i, n := range nodes {
		free[i] = job.Amount{CPUs: len(n.Hardware.CPUs), GPUs: len(n.Hardware.GPUs), Memory: n.Hardware.Memory}
		for _, j := range running {
			if share := j.Allocation.On(n.Name); share != nil {
				free[i] = free[i].Plus(job.Amount{Tasks: 1, CPUs: -len(share.CPUs), GPUs: -len(share.GPUs), Memory: -share.Memory})
			}
		}
	}
	var try func(i int, total job.Amount, used []Node) bool
	try = func(i int, total job.Amount, used []Node) bool {
		if i == len(nodes) {
			return total.GPUs >= s.GPUs && (s.Tasks == 0 || total.Tasks == s.Tasks) && nodesAllowed(s, used) == nil
		}
		for tasks := 1; tasks <= cmp.Or(s.TasksPerNode, s.Tasks, 1) && usable(nodes[i]); tasks++ {
			cpus := tasks * s.CPUsPerTask
			memory := cmp.Or(s.MemPerNode, cmp.Or(s.MemPerCPU, 2*topology.GiB)*job.Bytes(cpus))
			if (s.Tasks > 0 || tasks == cmp.Or(s.TasksPerNode, 1)) && (s.Exclusive == "" || free[i].Tasks == 0) &&
				cpus <= free[i].CPUs && memory <= free[i].Memory && gpusWanted(s, tasks) <= free[i].GPUs &&
				try(i+1, total.Plus(job.Amount{Tasks: tasks, GPUs: free[i].GPUs}), append(slices.Clip(used), nodes[i])) {
				return true
			}
		}
		return try(i+1, total, used)
	}
	return try(0, job.Amount{}, nil)
}

func anyNode(Node) bool { return true }

func nodesAllowed(s job.Shape, used []Node) error {
	islands := map[string]bool{}
	switches := map[string]bool{}
	named := 0
	for _, n := range used {
		islands[n.Island] = true
		switches[fmt.Sprint(n.Island, "/", n.Switch)] = true
		named += flag(slices.Contains(s.Nodes, n.Name))
		if slices.Contains(s.Exclude, n.Name) {
			return fmt.Errorf("%s is excluded", n.Name)
		}
	}
	most := min(cmp.Or(s.MaxNodes, many), cmp.Or(s.GPUs, many))
	if s.Tasks+s.GPUs+s.MaxNodes == 0 {
		most = 1
	}
	if len(used) < max(1, s.MinNodes) || len(used) > most || named < len(s.Nodes) || len(islands) > 1 && !s.SpanIslands || len(switches) > cmp.Or(s.Switches, many) {
		return fmt.Errorf("%d nodes, %d of them named, in %d islands under %d switches", len(used), named, len(islands), len(switches))
	}
	return nil
}

func (w *world) node(name string) Node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n Node) bool { return n.Name == name })]
}

// checkGrant holds a started job against its request.
func (w *world) checkGrant(t *rapid.T, j *job.Job) {
	s := j.Request.Shape
	total := j.Allocation.Total()
	var used []Node
	for _, share := range j.Allocation {
		n := w.node(share.Node)
		used = append(used, n)
		cpus := share.Tasks * s.CPUsPerTask
		if share.Tasks < 1 || share.Tasks > cmp.Or(s.TasksPerNode, many) || len(share.CPUs)-len(share.Idle) < cpus ||
			len(share.GPUs) < gpusWanted(s, share.Tasks) || share.Memory < max(s.MemPerNode, s.MemPerCPU*job.Bytes(cpus), 1) ||
			s.Exclusive == job.ExclusiveNode && len(share.CPUs) < len(n.Hardware.CPUs) || n.Unavailable != "" || !slices.IsSorted(share.CPUs) {
			t.Fatalf("job %d asked for %+v and got %+v", j.ID, s, share)
		}
		for _, r := range w.reservations {
			if slices.Contains(r.Nodes, n.Name) && r.End.After(w.now) && r.Start.Sub(w.now) < orNever(j.TimeLimit) {
				t.Fatalf("job %d runs into reservation %s", j.ID, r.Name)
			}
		}
	}
	if err := nodesAllowed(s, used); err != nil || s.Tasks > 0 && total.Tasks != s.Tasks || total.GPUs < s.GPUs {
		t.Fatalf("job %d asked for %+v and got %+v: %v", j.ID, s, j.Allocation, err)
	}
}

func (w *world) checkNothingBookedTwice(t *rapid.T) {
	for _, n := range w.nodes {
		cpus := make([]int, len(n.Hardware.CPUs))
		gpus := make([]int, len(n.Hardware.GPUs))
		memory := job.Bytes(0)
		for _, j := range w.running {
			if share := j.Allocation.On(n.Name); share != nil {
				for _, id := range share.CPUs {
					cpus[id]++
				}
				for _, id := range share.GPUs {
					gpus[id]++
				}
				memory += share.Memory
			}
		}
		if slices.Max(append(cpus, gpus...)) > 1 || memory > n.Hardware.Memory {
			t.Fatalf("%s is overbooked: CPUs %v, GPUs %v, memory %v", n.Name, cpus, gpus, memory)
		}
	}
}

// fill starts some jobs, and leaves none waiting.
func (t drawer) fill(w *world, partitions ...string) {
	for range t.upTo(8) {
		j := t.job(w)
		if t.upTo(1) == 0 {
			j.Request.Shape = job.Shape{CPUsPerTask: 1 + t.upTo(1)}
		}
		j.Request.Partitions = []string{partitions[t.upTo(len(partitions)-1)]}
		if _, err := w.submit(j); err == nil {
			w.commit(Plan{Starts: Pass(w.now, w.snapshot()).Starts})
			w.pending = nil
		}
	}
}

func TestAJobIsAdmittedAndStartedExactlyWhenItFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.fill(w, "main")
		if d.rarely(1) > 0 {
			w.nodes[0].Unavailable = "down"
		}
		j := d.job(w)
		var reserved []string
		if in := time.Duration(d.rarely(4)) * time.Hour; in > 0 {
			w.reservations = []job.Reservation{{Name: "r", Start: w.now.Add(in), End: w.now.Add(2 * in), Nodes: []string{w.nodes[len(w.nodes)-1].Name}}}
			if orNever(j.Request.TimeLimit) > in {
				reserved = w.reservations[0].Nodes
			}
		}
		s := j.Request.Shape
		id, err := w.submit(j)
		if ever := bruteForce(w.nodes, nil, s, anyNode); ever != (err == nil) {
			t.Fatalf("%+v: it can run: %v, but Admit says %v", s, ever, err)
		} else if !ever {
			return
		}
		fits := bruteForce(w.nodes, w.running, s, func(n Node) bool { return n.Unavailable == "" && !slices.Contains(reserved, n.Name) })
		plan := Pass(w.now, w.snapshot())
		if fits != (len(plan.Starts) == 1) || fits != (plan.Waits[0].Reason == "") {
			t.Fatalf("%+v: it fits: %v, but the plan is %+v", s, fits, plan)
		}
		if x := Explain(w.now, w.snapshot(), id); x.Wait.Reason != plan.Waits[0].Reason || len(x.Lines) < 2 {
			t.Fatalf("the pass says %+v, and Explain %+v", plan.Waits[0], x)
		}
		for _, started := range w.commit(plan) {
			w.checkGrant(t, started)
		}
		w.checkNothingBookedTwice(t)
	})
}

// runToNextEnd lets time pass until a job reaches its limit or a plan's Wake. It reports false if nothing will happen.
func (w *world) runToNextEnd(plan Plan) bool {
	next := never
	if !plan.Wake.IsZero() {
		next = plan.Wake.Sub(w.now)
	}
	for _, j := range w.running {
		next = min(next, expectedEnd(w.now, j))
	}
	if next == never {
		return false
	}
	before := w.now
	w.now = w.now.Add(next)
	for _, j := range w.running {
		if expectedEnd(before, j) == next {
			w.end(j.ID)
		}
	}
	return true
}

// Every job runs to its limit, and the first in the queue must start by the time that it was first given.
func TestBackfillNeverDelaysTheFirstJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(true)
		w.policy.CPUsKeptPerGPU = new(d.upTo(1))
		d.fill(w, "main")
		if in := time.Duration(d.rarely(6)) * time.Hour; in > 0 {
			w.reservations = []job.Reservation{{Name: "r", Start: w.now.Add(in), End: w.now.Add(in + time.Hour), Nodes: []string{"n0"}}}
		} else {
			w.policy.Limits.CPUs = new(cmp.Or(2*d.rarely(5), NoLimit))
		}
		for range 2 + d.upTo(10) {
			j := d.job(w)
			if s := &j.Request.Shape; d.upTo(1) == 0 && len(w.pending) > 0 {
				*s = job.Shape{CPUsPerTask: 1, GPUsPerNode: d.rarely(1)}
			} else if s.ThreadsPerCore = d.rarely(1); s.Exclusive == "" {
				s.Exclusive = []job.Exclusive{"", job.ExclusiveNUMA, job.ExclusiveUser}[d.rarely(2)]
			}
			j.Priority = int64(flag(len(w.pending) == 0))
			_, _ = w.submit(j) // Those that can never run are of no interest here.
		}
		if len(w.pending) == 0 {
			return
		}
		first := w.pending[0].ID
		promised := time.Time{}
		for going := true; going && len(w.pending) > 0; {
			snapshot := w.snapshot()
			stored := wire.Marshal([][]*job.Job{w.running, w.pending})
			plan := Pass(w.now, snapshot)
			if !reflect.DeepEqual(plan, Pass(w.now, snapshot)) || !slices.Equal(stored, wire.Marshal([][]*job.Job{w.running, w.pending})) {
				t.Fatal("a pass is not a pure function")
			}
			if wait := plan.Waits[0]; w.pending[0].ID == first {
				if !promised.IsZero() && (wait.Start.IsZero() || wait.Start.After(promised)) {
					t.Fatalf("job %d was to start at %v, but at %v it has %+v", first, promised, w.now, wait)
				}
				promised = wait.Start
			}
			for _, j := range w.commit(plan) {
				w.checkGrant(t, j)
			}
			w.checkNothingBookedTwice(t)
			going = w.runToNextEnd(plan)
		}
		if len(w.pending) > 0 && len(w.running) == 0 {
			t.Fatalf("job %d is left waiting on an idle cluster", w.pending[0].ID)
		}
	})
}

func TestPreemptionStopsTheFewestJobsThatMakeRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.fill(w, "idle", "idle", "main")
		j := d.job(w)
		id, err := w.submit(j)
		if err != nil {
			return
		}
		fewest := -1
		for size := len(w.running); size >= 0; size-- {
			for set := range subsets(len(w.running), size, many) {
				rest := w.running
				allowed := true
				for _, i := range set {
					rest, _ = remove(rest, w.running[i].ID)
					allowed = allowed && w.running[i].Partition == "idle"
				}
				if allowed && bruteForce(w.nodes, rest, j.Request.Shape, anyNode) {
					fewest = size
				}
			}
		}
		plan := Pass(w.now, w.snapshot())
		if len(plan.Preempt) != max(0, fewest) {
			t.Fatalf("%d jobs make room for %+v, but the plan is %+v", fewest, j.Request.Shape, plan)
		}
		// While the victims leave one by one, others would like their room.
		w.commit(plan)
		for _, p := range plan.Preempt {
			rival := d.job(w)
			rival.Priority, rival.Request.Partitions = int64(d.upTo(1)), []string{"main", "idle"}[d.upTo(1):][:1]
			_, _ = w.submit(rival) // One that can never run is no rival.
			next := Pass(w.now, w.snapshot())
			if slices.ContainsFunc(next.Preempt, func(more Preemption) bool { return more.For == id }) {
				t.Fatalf("more jobs are stopped for job %d: %+v", id, next.Preempt)
			}
			w.commit(Plan{Starts: next.Starts})
			w.end(p.Victim.Job)
		}
		w.commit(Pass(w.now, w.snapshot()))
		w.checkNothingBookedTwice(t)
		if fewest >= 0 && findJob(w.running, id) < 0 {
			t.Fatalf("job %d did not get the room that was made for it", id)
		}
	})
}

// The sieve only saves time: on a cluster with nothing held, no job that fits is passed over.
func TestALongQueueHidesNoJobThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		for range 2 + d.upTo(20) {
			j := d.job(w)
			j.Request.TimeLimit = time.Hour // So every job ends before any reserved start.
			_, _ = w.submit(j)              // Those that can never run are of no interest here.
		}
		w.commit(Pass(w.now, w.snapshot()))
		for _, j := range w.pending {
			if bruteForce(w.nodes, w.running, j.Request.Shape, anyNode) {
				t.Fatalf("job %d fits, but waits: %+v", j.ID, j.Request.Shape)
			}
		}
	})
}

// busyJob draws from few shapes and several owners, so that jobs of one kind meet what sets them apart.
func (t drawer) busyJob(w *world, shapes []job.Shape) job.Job {
	j := t.job(w)
	r := &j.Request
	r.Shape = shapes[t.upTo(len(shapes)-1)]
	r.Partitions = [][]string{{"main"}, {"idle"}, {"main", "idle"}}[t.rarely(2)]
	r.TimeMin = time.Duration(t.rarely(1)) * time.Hour
	if t.rarely(1) > 0 {
		j.User.GroupNames = []string{"staff"}
	}
	if hours := t.rarely(8); hours > 0 {
		r.Deadline = w.now.Add(time.Duration(hours) * time.Hour)
	}
	if t.rarely(2) == 1 {
		j.Avoid = []string{"n0"}
	}
	return j
}

func TestRulingJobsOutChangesNoDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(d.upTo(1) == 0)
		w.policy.CPUsKeptPerGPU = new(d.rarely(2))
		w.policy.Limits.CPUs = new(cmp.Or(2*d.rarely(5), NoLimit))
		if d.rarely(1) > 0 {
			w.policy.Limits = Limits{}
		}
		plain := job.Shape{CPUsPerTask: 1 + d.rarely(2), Nodes: []string{"n0"}[:d.upTo(1)]}
		ownNode := plain
		ownNode.Exclusive = job.ExclusiveUser
		shapes := []job.Shape{plain, plain, ownNode, d.shape(w), d.shape(w)}
		for range 4 {
			for range d.upTo(8) {
				_, _ = w.submit(d.busyJob(w, shapes)) // Those that can never run are of no interest here.
			}
			if d.rarely(2) == 1 {
				w.policy.Partitions[0].Groups = []string{"staff"}
			}
			if len(w.pending) == 0 {
				continue
			}
			plan := Pass(w.now, w.snapshot())
			full := newPass(w.now, w.snapshot())
			full.exhaustive = true
			full.run()
			if !reflect.DeepEqual(plan.Starts, full.plan.Starts) || !reflect.DeepEqual(plan.Preempt, full.plan.Preempt) {
				t.Fatalf("the pass gives\n%+v\nand with every job considered\n%+v", plan, full.plan)
			}
			for _, j := range w.commit(plan) {
				if deadline := j.Request.Deadline; !deadline.IsZero() && orNever(j.TimeLimit) > deadline.Sub(w.now) {
					t.Fatalf("job %d has the limit %v, and a deadline in %v", j.ID, j.TimeLimit, deadline.Sub(w.now))
				}
			}
		}
	})
}
