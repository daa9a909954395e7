package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"skerry/job"
	"skerry/node/schema"
	"skerry/sched"
)

func TestAnIndexSetAgreesWithAListOfItsMembers(t *testing.T) {
	const size = 6000
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() job.Indexes {
		r := job.IndexRange{First: random.IntN(size), Step: 1 + random.IntN(4)}
		r.Last = r.First
		if random.IntN(300) == 0 {
			r.Last += r.Step * random.IntN(1+(size-1-r.First)/r.Step)
		}
		return job.Indexes{r}
	}
	var set indexSet
	var members [size]bool
	membersAmong := func(indexes job.Indexes) job.Indexes {
		return job.IndexesOf(slices.DeleteFunc(slices.Collect(indexes.All()), func(i int) bool { return !members[i] }))
	}
	for range 10_000 {
		changed := draw()
		member := random.IntN(2) == 0
		set.include(changed, member)
		for index := range changed.All() {
			members[index] = member
		}
		asked := draw()
		want := membersAmong(asked)
		last, found := set.lastAmong(asked)
		rightLast := found == (len(want) > 0) && (!found || last == want.Last())
		if !slices.Equal(set.among(asked), want) || set.hasAny(asked) != found || !rightLast {
			t.Fatalf("among %v it has %v and last %d, want %v", asked, set.among(asked), last, want)
		}
	}
	if want := membersAmong(job.Indexes{{Last: size - 1, Step: 1}}); !slices.Equal(set.all(), want) {
		t.Errorf("it has %v, want %v", set.all(), want)
	}
}

func TestEachFormatCutsAStrideIntoItsOwnForm(t *testing.T) {
	for format, want := range map[int][2]int{1: {2000, 2000}, 2: {2, 2}} {
		r := newRig(t)
		r.format = format
		r.submit("array=1-4001")
		hold := &schema.JobControl{Filter: r.filter("1_[1-3999:2,4000]"), Verb: schema.Hold}
		r.applyEntry(Entry{By: owner, Controlled: hold})
		if got := [2]int{len(r.Job(1).Array.Waiting), len(r.Job(2).Array.Waiting)}; got != want {
			t.Errorf("format %d gave records of %v ranges, want %v", format, got, want)
		}
	}
}

func TestAChangeThatWouldScatterAnArrayIsRefused(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-1000000")
	refusals := r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[1-1000000:3]"))}).Changed.Failures
	if len(refusals) != 1 || !strings.Contains(refusals[0].Message, "30000 ranges") {
		t.Errorf("the refusals are %v", refusals)
	}
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[1-1000000:2]"))})
	r.requireJobs("1_[2-1000000:2] READY, 1_[1-999999:2] CANCELLED")
}

func TestManyReferencesToAnArrayAreMergedWithoutChangingWhatTheyName(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-1000")
	r.runToEnd("1_1", 0)
	r.runToEnd("1_2", 0)
	// The first is requeued. The second has ended, and is named together with an element that has not.
	filter := schema.JobFilter{Refs: []job.Ref{r.ref("1_1"), r.ref("1_[2-3]"), r.ref("1_5000")}}
	for index := 4; index <= 500; index++ {
		filter.Refs = append(filter.Refs, r.ref(fmt.Sprint("1_", index)))
	}
	answer := r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: filter, Verb: schema.RequeueHold}})
	r.requireJobs("1_[501-1000] READY, 1_1 HELD, 1_2 COMPLETED, 1_[3-500] HELD")
	if refusals := answer.Changed.Failures; len(refusals) != 1 || !strings.Contains(refusals[0].Message, "1_5000") {
		t.Errorf("the refusals are %v", refusals)
	}
}

func TestAPlanChangesASharedRecordOnce(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-100")
	before := r.Job(1)
	plan := &Plan{Edits: r.Edits}
	for index := 1; index <= 5; index++ {
		allocation := job.Allocation{{Node: "n1", CPUs: []int{index}}}
		plan.Starts = append(plan.Starts, sched.Start{Job: 1, Index: new(index), Allocation: allocation})
	}
	changes := r.Apply(&Entry{Format: schema.Format, Planned: plan}).Changes
	if len(changes) != 6 || changes[0] != (Change{Old: before, New: r.Job(1)}) {
		t.Errorf("the changes are %v", changes)
	}
}

func TestAConditionOnElementsFollowsThemInAnyOrder(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-9")
	r.submit("after=afterok:1_[1-3]")
	r.submit("after=after:1_[2-3]")
	verdicts := func(want ...job.Verdict) {
		t.Helper()
		got := []job.Verdict{r.Job(2).Request.Dependency.Verdict(), r.Job(3).Request.Dependency.Verdict()}
		if !slices.Equal(got, want) {
			t.Fatalf("the verdicts are %q, want %q", got, want)
		}
	}
	r.runToEnd("1_3", 0)
	verdicts("", "")
	r.startJob("1_2", "n1")
	verdicts("", job.Met)
	r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter("1_3"), Verb: schema.Requeue}})
	r.reportEvents("1_2", scriptExited(0), runEnded("", ""))
	r.runToEnd("1_1", 0)
	verdicts("", job.Met)
	r.restore()
	r.runToEnd("1_3", 0)
	verdicts(job.Met, job.Met)
}

// restore replaces the rig's state with one read from its snapshot.
func (r *rig) restore() {
	restored, err := Restore(bytes.NewReader(snapshotOf(r.t, r.State)))
	if err != nil {
		r.t.Fatal(err)
	}
	r.State = restored
}

// One replica is restored after every entry, and so watches other elements than the one that never is.
// The oracle is a recheck of every waiting job, which must find nothing to change.
func TestNoWaiterIsWokenLateAndRestoredReplicasAgree(t *testing.T) {
	for seed := range uint64(30) {
		steady := newRig(t)
		restored := newRig(t)
		for _, r := range []*rig{steady, restored} {
			random := rand.New(rand.NewPCG(seed, 0))
			r.submit("array=1-6")
			r.submit("array=1-7", "after=aftercorr:1")
			for range 40 {
				r.changeAtRandom(random)
				if r == restored {
					r.restore()
				}
				r.effects = Effects{}
				r.entryFormat = schema.Format
				for _, j := range r.Pending() {
					r.recheckDependency(j.ID, nil)
				}
				if len(r.effects.Changes) > 0 {
					t.Fatalf("seed %d: job %s was not woken", seed, r.effects.Changes[0].New.Label())
				}
			}
		}
		requireSameRecords(t, snapshotOf(t, restored.State), snapshotOf(t, steady.State))
	}
}

// changeAtRandom makes one change to the arrays 1 and 2, or submits a job that waits for them.
func (r *rig) changeAtRandom(random *rand.Rand) {
	array := 1 + random.IntN(2)
	first := 1 + random.IntN(6)
	one := fmt.Sprintf("%d_%d", array, first)
	some := fmt.Sprintf("%d_[%d-%d]", array, first, first+random.IntN(4))
	control := func(ref string, verb schema.Verb) {
		r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter(ref), Verb: verb}})
	}
	switch random.IntN(10) {
	case 0, 1, 2:
		kinds := []string{"after", "afterany", "afterok", "afternotok"}
		targets := []string{some, some, fmt.Sprint(array)}
		r.submit("after=" + kinds[random.IntN(len(kinds))] + ":" + targets[random.IntN(len(targets))])
	case 3, 4, 5:
		r.startJob(one, "n1")
		if random.IntN(2) == 0 {
			r.reportEvents(one, scriptExited(0), runEnded("", ""))
		}
	case 6:
		r.reportEvents(one, scriptExited(random.IntN(2)), runEnded("", ""))
	case 7:
		r.applyEntry(Entry{By: owner, Cancelled: new(r.filter(some))})
	case 8:
		control(fmt.Sprint(r.Select(r.ref(one))[0].ID), schema.Requeue) // This is the element's whole record.
	case 9:
		control(some, schema.Unhold)
	}
}

// waitersOn makes a rig with an array of a million, whose id is 1, and jobs that wait with a dependency.
func waitersOn(t testing.TB, waiters int, dependency string) (r *rig, runNext func()) {
	r = newRig(t)
	r.submit("array=1-1000000")
	for range waiters {
		r.submit("after=" + dependency)
	}
	index := 0
	return r, func() {
		index++
		r.runToEnd(fmt.Sprint("1_", index), 0)
	}
}

func TestAnElementDoesNotCostByTheWaitersOfItsArray(t *testing.T) {
	_, runAlone := waitersOn(t, 0, "")
	alone := testing.AllocsPerRun(100, runAlone)
	for _, dependency := range []string{"afterok:1", "after:1", "afterok:1_[1-999999]", "aftercorr:1", "singleton"} {
		_, runNext := waitersOn(t, 500, dependency)
		if got := testing.AllocsPerRun(100, runNext); got > alone+3 {
			t.Errorf("with %s an element takes %v allocations, and alone %v", dependency, got, alone)
		}
	}
}

func BenchmarkElementWithWaiters(b *testing.B) {
	for _, c := range []struct {
		waiters    int
		dependency string
	}{
		{0, "none"},
		{2000, "afterok:1"},
		{1, "afterok:1_[1-999999]"},
		{2000, "afterok:1_[1-999999]"},
		{2000, "singleton"},
	} {
		b.Run(fmt.Sprint(c.waiters, "/", c.dependency), func(b *testing.B) {
			_, runNext := waitersOn(b, c.waiters, c.dependency)
			for b.Loop() {
				runNext()
			}
		})
	}
}

func BenchmarkSubmitWithAHundredRanges(b *testing.B) {
	r, _ := waitersOn(b, 0, "")
	dependency := "after=afterok" + strings.Repeat(":1_[1-1000000]", 100)
	for b.Loop() {
		r.submit(dependency)
	}
}

func BenchmarkElementsFailInAnyOrder(b *testing.B) {
	order := rand.New(rand.NewPCG(1, 2)).Perm(job.MaxArraySize)
	var failed indexSet
	for i := 0; b.Loop(); i++ {
		index := order[i%len(order)]
		failed.include(job.Indexes{{First: index, Last: index, Step: 1}}, true)
	}
}

func TestRequeueingOneOfSomeCancelledElementsKeepsTheOthers(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-5")
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[2-4]"))})
	r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter("1_3"), Verb: schema.Requeue}})
	r.requireJobs("1_[1,5] READY, 1_[2,4] CANCELLED, 1_3 READY")
	if failed := r.arrays[1].failed.all().String(); failed != "2,4" {
		t.Errorf("the failed elements are %s", failed)
	}
}
