package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

const (
	fullSeeds  = 200
	shortSeeds = 40
)

var seeds = flag.Uint64("seeds", 0, "how many seeds to simulate (default 200, or 40 with -short)")

func seedCount() uint64 {
	switch {
	case *seeds > 0:
		return *seeds
	case testing.Short():
		return shortSeeds
	default:
		return fullSeeds
	}
}

func TestPromises(t *testing.T) {
	tally := map[string]int{}
	ran := uint64(0)
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSim(t, seed, tally)
			s.actUnderFaults(60)
			s.log.checkReplicasAgree()
			s.finishAllWork()
			s.checkOutcome()
			s.checkNoticesWereSent()
			s.log.checkTotals()
			if len(s.log.stagedCalls) > 0 {
				s.fatalf("the pieces of %v were never dropped", s.log.stagedCalls)
			}
			s.log.checkReplicasAgree()
			ran++
		})
	}
	t.Log(tally)
	if ran < fullSeeds {
		return // Some of the cases below are too rare to expect of fewer seeds.
	}
	for _, what := range []string{
		"accepted", "run started", "step created", "reservation", "lease ran out", "rerun", "late correction",
		"signal delivered", "repeated signal dropped", "large message", "slow link",
		"suspended", "reloaded", "at the limit on waiting jobs",
		"tried elsewhere", "never started", "upgraded under jobs", "staged program used", "staging cut short",
		"booked " + string(fpga), "booked " + string(licence), "booked " + string(job.GPUMemory),
		"shared a card", "met a floor", "started in pair", "started in funded", "audited", "notice due",
		"rebooted on request", "reboot failed", "resigned", "searched", "signed in",
		"ended COMPLETED", "ended FAILED", "ended CANCELLED", "ended TIMEOUT", "ended NODE_FAIL", "ended PREEMPTED",
	} {
		if ran == seedCount() && tally[what] == 0 {
			t.Errorf("no seed led to %q, so the simulation no longer covers it", what)
		}
	}
}

// actUnderFaults has users act while faults strike.
func (s *sim) actUnderFaults(actions int) {
	for i := range actions {
		s.act()
		if i%10 == 9 {
			s.useWeb()
		}
		if s.oneIn(4) {
			s.fault()
		}
		s.run(s.upTo(3 * time.Second))
	}
}

func allocsCollide(a, b *job.NodeAlloc) bool {
	common := func(x, y []int) bool {
		return slices.ContainsFunc(x, func(id int) bool { return slices.Contains(y, id) })
	}
	bothShare := a.Amount().GPUs == 0 && b.Amount().GPUs == 0
	return common(a.CPUs, b.CPUs) || common(a.GPUs, b.GPUs) && !bothShare
}

// checkPools sums what the booked jobs have asked for of the resources that a job has just got.
func (l *log) checkPools(started *job.Job) {
	for _, q := range started.Allocation.Total().Others {
		if q.Resource != job.GPU {
			l.note("booked "+string(q.Resource), started.ID)
		}
	}
	licencesHeld := int64(0)
	onNode := map[string]job.Quantities{}
	for _, j := range l.state.Booked() {
		licencesHeld += j.Request.Shape().Resources.Of(licence)
		for _, alloc := range j.Allocation {
			if !alloc.Released {
				onNode[alloc.Node] = onNode[alloc.Node].Plus(j.Request.Shape().Resources...)
			}
		}
	}
	for _, node := range started.Allocation.Nodes() {
		if held := onNode[node]; held.Of(fpga) > 1 {
			l.fatalf("with job %d, the jobs on %s have %v", started.ID, node, held)
		}
		l.checkCards(node)
	}
	if licencesHeld > licences {
		l.fatalf("with job %d, %d licences are in use", started.ID, licencesHeld)
	}
}

// checkCards adds up, for each card of a node, what the jobs on it have asked for. One for a whole card takes it all.
func (l *log) checkCards(node string) {
	taken := make([]job.Bytes, len(cards))
	for _, j := range l.state.Booked() {
		alloc := j.Allocation.On(node)
		if alloc == nil || alloc.Released {
			continue
		}
		shape := j.Request.Shape()
		memory := job.Bytes(shape.Resources.Of(job.GPUMemory))
		if wantsCard := shape.GPUsPerNode > 0 || memory > 0; wantsCard != (len(alloc.GPUs) == 1) {
			l.fatalf("job %d asked for %+v, and has the GPUs %v", j.ID, shape, alloc.GPUs)
		}
		for _, gpu := range alloc.GPUs {
			if shape.GPUsPerNode == 0 && taken[gpu] > 0 {
				l.note("shared a card", j.ID)
			}
			if shape.GPUsPerNode > 0 && memory > 0 {
				l.note("met a floor", j.ID)
			}
			if shape.GPUsPerNode > 0 {
				memory = max(memory, cards[gpu].Memory)
			}
			taken[gpu] += memory
			if taken[gpu] > cards[gpu].Memory {
				l.fatalf("with job %d, the jobs on GPU %d of %s need %s", j.ID, gpu, node, taken[gpu])
			}
		}
	}
}

// checkChanges runs after every entry of the log.
func (l *log) checkChanges(changes []state.Change) {
	for _, c := range changes {
		switch j := c.New; {
		case j == nil:
			if row, kept := l.rows[c.Old.Run()]; !kept || row.Job.State != c.Old.State {
				l.fatalf("job %d left the state as %s, and history has %+v", c.Old.ID, c.Old.State, row.Job)
			}
		case c.Old == nil && j.State == job.Pending && (j.Array == nil || j.Array.ID == j.ID):
			if first, again := l.users.submissions[j.Request.Name]; again {
				l.fatalf("one submission became the jobs %d and %d", first, j.ID)
			}
			l.users.submissions[j.Request.Name] = j.ID
		case j.State == job.Running && (c.Old == nil || c.Old.State == job.Pending):
			l.checkBooking(j)
			l.checkPools(j)
		case c.Old == nil:
		case j.Attempt > c.Old.Attempt:
			l.note("rerun", j.ID)
		case c.Old.State.Ended() && j.State != c.Old.State:
			l.note("late correction", j.ID, j.State)
		case j.State.Ended() && !c.Old.State.Ended():
			l.note("ended "+string(j.State), j.ID)
		case j.Cause != nil && j.Cause.Kind == job.ByPreemption && j.Partition != "spare":
			l.fatalf("job %d of %s was preempted", j.ID, j.Partition)
		}
	}
}

func (l *log) checkBooking(j *job.Job) {
	if j.Request.Dependency.Verdict() != job.Met {
		l.fatalf("job %d started before %s", j.ID, &j.Request.Dependency)
	}
	for _, alloc := range j.Allocation {
		memory := alloc.Memory + heldMemory
		if memory > l.state.Node(alloc.Node).Hardware.Memory {
			l.fatalf("job %d has booked memory of %s that files hold", j.ID, alloc.Node)
		}
		for _, other := range l.state.Booked() {
			if held := other.Allocation.On(alloc.Node); other.ID != j.ID && held != nil && !held.Released {
				memory += held.Memory
				if allocsCollide(&alloc, held) || memory > l.state.Node(alloc.Node).Hardware.Memory {
					l.fatalf("%s is booked twice, for the jobs %d and %d", alloc.Node, j.ID, other.ID)
				}
			}
		}
		for _, r := range l.state.Reservations {
			const passTime = time.Second // Between deciding and committing.
			reaches := j.TimeLimit == 0 || j.Started.Add(j.TimeLimit-passTime).After(r.Start)
			if reaches && j.Started.Before(r.End) && slices.Contains(r.Nodes, alloc.Node) {
				l.fatalf("job %d, with the limit %s, runs into the reservation %+v", j.ID, j.TimeLimit, r)
			}
		}
	}
}

// checkStart looks at what really runs, whatever the state believes.
func (s *sim) checkStart(on *node, j *job.Job) {
	for _, n := range s.nodes {
		for id, r := range n.runs {
			switch {
			case r.ended || id == j.Run():
			case id.Job == j.ID:
				s.fatalf("%v starts on %s while %v runs on %s", j.Run(), on.name, id, n.name)
			case n == on && allocsCollide(j.Allocation.On(n.name), r.job.Allocation.On(n.name)):
				s.fatalf("%v starts on the CPUs or GPUs of %v, on %s", j.Run(), id, n.name)
			}
		}
	}
}

func launchKey(node string, run job.Run, step job.StepID) string { return fmt.Sprint(node, run, step) }

func (s *sim) checkStepStart(on *node, j *job.Job, step job.StepID) {
	key := launchKey(on.name, j.Run(), step)
	if s.users.launched[key] {
		s.fatalf("step %s of %v was launched twice on %s", step, j.Run(), on.name)
	}
	s.users.launched[key] = true
	if step == job.BatchStep {
		s.users.scripts[j.ID]++
		if s.users.scripts[j.ID] > 1 && j.Request.Requeue == job.RequeueNever {
			s.fatalf("job %d ran again in spite of --no-requeue", j.ID)
		}
	}
}

// finishAllWork ends the faults, and waits for all work to finish.
func (s *sim) finishAllWork() {
	s.faultsOver = true
	// Every clock steps to the fastest, since a reservation is by the calendar and would otherwise be hours away.
	s.term.dead = true // Its timers would step too, since a fake time has no monotonic reading.
	everyone := api.NodeUpdate{Verb: api.ResumeNode}
	for _, n := range s.nodes {
		everyone.Names = append(everyone.Names, n.name)
		n.skew = fastestClock
	}
	s.elect(s.term.on)
	const longestFault = 80 * time.Second
	for waited := time.Duration(0); ; waited += 20 * time.Second {
		held := 0
		for _, n := range s.nodes {
			held += len(n.runs)
		}
		left := slices.Concat(s.log.state.Pending(), s.log.state.Booked())
		if waited > longestFault && len(left)+held+s.users.openCalls == 0 {
			return
		}
		if waited > 2*time.Hour {
			for _, j := range left {
				do(s, s.nodes[0], admin, api.Why, job.Ref{ID: j.ID}, func(why api.Explained, _ *api.Error) {
					s.t.Logf("%s is %s: %+v", j.Label(), j.State, why.Waiting)
				})
			}
			s.run(time.Second)
			s.fatalf("%d jobs are stuck, nodes hold %d runs, and %d calls have no answer",
				len(left), held, s.users.openCalls)
		}
		if waited > longestFault {
			s.checkNodesFollow()
		}
		// An admin puts back what was drained, and what was held after too many failed runs.
		do(s, s.nodes[0], admin, api.UpdateNodes, everyone, ignore)
		// A late reload may have taken the licences from waiting jobs, and a budget keeps some waiting for a month.
		if policy := s.log.state.Settings.Policy; len(policy.Resources) == 0 || len(policy.Accounts) > 0 {
			s.reload(s.nodes[0], s.settings)
		}
		if slices.ContainsFunc(left, func(j *job.Job) bool { return j.Hold != "" }) {
			do(s, s.nodes[0], admin, api.Control, api.JobControl{Verb: api.Unhold}, ignore)
		}
		if waited > longestFault { // A resume may have overtaken its suspension.
			do(s, s.nodes[0], admin, api.Control, api.JobControl{Verb: api.Resume}, ignore)
		}
		s.run(20 * time.Second)
	}
}

func (s *sim) checkOutcome() {
	for _, id := range s.users.accepted {
		rows := 0
		elements := 0
		_ = s.log.Each(job.Ref{ID: id}, func(j *job.Job) {
			rows++
			elements += j.Elements()
			s.checkRow(j, s.users.touched[id])
		})
		if elements != s.users.elements[id] {
			s.fatalf("job %d was accepted with %d elements, and history has %d in %d rows",
				id, s.users.elements[id], elements, rows)
		}
	}
}

func (s *sim) checkRow(j *job.Job, touched bool) {
	const longestRun = 10 * time.Minute
	if elapsed := j.Ended.Sub(j.Started); !j.Started.IsZero() && (elapsed < 0 || elapsed > longestRun) {
		s.fatalf("job %d is said to have run for %s", j.ID, elapsed)
	}
	for _, step := range j.Steps {
		if !step.State.Ended() {
			s.fatalf("step %d.%s is still %s", j.ID, step.ID, step.State)
		}
	}
	truth, finished := s.users.finished[j.Run()]
	if j.State == job.Completed && j.Request.Batch && (!finished || truth.exit != job.Exit{}) {
		s.fatalf("job %d is COMPLETED, but its script did not succeed", j.ID)
	}
	// On one node whose disk was kept, a script that ran to its end has its own exit in history, however late.
	if !finished || touched || len(j.Allocation) != 1 || truth.journal != truth.on.journal {
		return
	}
	if j.State == job.Preempted || j.Request.Requeue == job.RequeueLeased {
		return
	}
	want := job.Failed
	if truth.exit == (job.Exit{}) {
		want = job.Completed
	}
	if j.State != want || j.Exit != truth.exit {
		s.fatalf("job %d exited with %v, and is recorded as %s %v (%+v)", j.ID, truth.exit, j.State, j.Exit, j.Cause)
	}
}
