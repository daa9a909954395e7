package leader

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/usage"
	"skerry/sched"
)

// endedRun had two CPUs on n1 for a day, and ended so many days ago.
func endedRun(r *rig, id job.ID, owner job.User, name string, daysAgo int) *job.Job {
	ended := r.now.AddDate(0, 0, -daysAgo)
	return &job.Job{
		ID: id, User: owner, State: job.Completed, Request: job.Request{Name: name, Account: name, Command: "secret"},
		Submitted: ended.Add(-25 * time.Hour), Started: ended.Add(-24 * time.Hour), Ended: ended,
		Allocation: job.Allocation{{Node: "n1", CPUs: []int{0, 1}, Memory: 1 << 30, Released: true}},
	}
}

// labelsFound follows a search to its last page.
func labelsFound(r *rig, search api.JobSearch) string {
	var labels []string
	for {
		found := start(r, bob, api.Search, search).result()
		for _, j := range found.Jobs {
			labels = append(labels, j.Label())
		}
		if found.Next == nil {
			return strings.Join(labels, " ")
		}
		search.From = *found.Next
	}
}

func TestASearchGivesEachJobOnceWhateverThePageSize(t *testing.T) {
	r := newRig(t, "n1")
	for _, name := range []string{"Align", "b", "c"} {
		submission := batchJob()
		submission.Request.Name = name
		submission.Request.Hold = name == "b"
		r.submit(ann, submission)
	}
	r.history = testHistory{
		endedRun(r, 50, ann, "realign", 9), endedRun(r, 51, bob, "50", 5), endedRun(r, 52, bob, "x50", 1),
		endedRun(r, 60, bob, "sweep", 1), endedRun(r, 61, bob, "sweep", 1),
	}
	r.history[2].State = job.Failed
	r.history[3].Array = &job.Array{ID: 60, Waiting: job.IndexesOf([]int{2, 3, 4})}
	r.history[4].Array = &job.Array{ID: 60, Index: 1}
	lastWeek := api.Period{Since: r.now.AddDate(0, 0, -7), Until: r.now.AddDate(0, 0, -4)}
	for want, search := range map[string]api.JobSearch{
		"1 3 2 60_1 60_[2-4] 52 51 50": {},
		"1 50":                         {Text: "aLIGN"},
		"1 3 2 50":                     {Text: "ann"},
		"60_1 60_[2-4] 52 51":          {User: "bob"},
		"51 50":                        {Text: "50"},
		"60_1 60_[2-4]":                {Text: "60"},
		"60_3":                         {Text: "60_3"},
		"3 2 52":                       {States: []job.State{job.Pending, job.Failed}},
		"50":                           {Account: "realign"},
		"1 60_1 60_[2-4] 52 51 50":     {Node: "n1"},
		"51":                           {Period: lastWeek},
		"":                             {Text: "secret"},
	} {
		for search.Limit = 1; search.Limit < 10; search.Limit++ {
			if got := labelsFound(r, search); got != want {
				t.Errorf("%+v finds %q, want %q", search, got, want)
			}
		}
	}
	start(r, bob, api.Search, api.JobSearch{Limit: api.MaxFound + 1}).expectRefusal("1 to 100")
}

func TestOneUsersManyJobsDoNotHideAnothers(t *testing.T) {
	var snapshot sched.Snapshot
	for i := range 100 {
		owner := ann
		if i == 50 {
			owner = bob
		}
		snapshot.Running = append(snapshot.Running, &job.Job{ID: job.ID(i), User: owner, State: job.Running})
		snapshot.Pending = append(snapshot.Pending, &job.Job{ID: job.ID(100 + i), User: owner, State: job.Pending})
	}
	summary := newQueueSummary(snapshot, waits{})
	bobs := slices.DeleteFunc(slices.Clone(summary.Jobs), func(j *job.Job) bool { return j.User.UID != bob.UID })
	if len(summary.Jobs) != 2*api.MaxSummarized || len(bobs) != 2 || summary.Running != 100 || summary.Waiting != 100 {
		t.Errorf("%d jobs are listed, %d of them bob's, of %d and %d",
			len(summary.Jobs), len(bobs), summary.Running, summary.Waiting)
	}
}

func TestAJobInALongQueueGetsItsReasonWithoutAPassOfItsOwn(t *testing.T) {
	r := newRig(t, "n1")
	r.submit(ann, batchJob())
	ref := job.Ref{ID: r.submit(ann, batchJob())}
	if waiting := start(r, bob, api.QuickWhy, ref).result().Waiting; len(waiting.Lines) == 0 {
		t.Errorf("in a short queue, it gets %+v", waiting)
	}
	for range maxEstimatedQueue {
		start(r, ann, api.Submit, batchJob())
	}
	r.settle()
	if waiting := start(r, bob, api.QuickWhy, ref).result().Waiting; waiting.Lines != nil || waiting.Wait.Reason == "" {
		t.Errorf("in a long queue, it gets %+v", waiting)
	}
	if waiting := start(r, bob, api.Why, ref).result().Waiting; len(waiting.Lines) == 0 {
		t.Errorf("in full, it gets %+v", waiting)
	}
}

func TestTheMapOfALargeArrayCountsEveryElement(t *testing.T) {
	r := newRig(t, "n1")
	submission := batchJob()
	submission.Array, _ = job.ParseArray("1-999999")
	id := r.submit(ann, submission)
	for _, index := range []int{0, 1} { // The state has the second too, and counts.
		failed := endedRun(r, job.ID(90+index), ann, "", 1)
		failed.State = job.Failed
		failed.Array = &job.Array{ID: id, Index: index, Count: 1_000_000}
		r.history = append(r.history, failed)
	}
	cells := start(r, bob, api.Elements, job.Ref{ID: id}).result().Cells
	const want = "1000 {0 999 map[FAILED:1 PENDING:998 RUNNING:1]} {999000 999999 map[PENDING:1000]}"
	if got := fmt.Sprint(len(cells), cells[0], cells[len(cells)-1]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if plain := start(r, bob, api.Elements, job.Ref{ID: r.submit(ann, batchJob())}).result(); plain.Cells != nil {
		t.Errorf("a job that is no array has the map %v", plain)
	}
}

func TestTheLeadersSumsAreThoseOfSkerryUsage(t *testing.T) {
	r := newRig(t, "n1")
	for i := range 100 {
		r.history = append(r.history, endedRun(r, job.ID(100+i), []job.User{ann, bob}[i%2], fmt.Sprint(i%3), i))
	}
	period := api.Period{Since: r.now.Add(-1700 * time.Hour), Until: r.now.Add(-30 * time.Hour)}
	sums := usage.NewAccumulator(usage.Period{Start: period.Since, End: period.Until},
		[]usage.Dimension{usage.User, usage.Account, usage.Month}, time.Local)
	sums.Add(r.history, r.now)
	want, total := sums.Sums()

	lines := start(r, bob, api.Usage, period).result()
	runs := 0
	for _, line := range lines {
		runs += line.Total.Runs - line.Continued
		key := usage.Key{User: line.User, Account: line.Account, Month: line.Month}
		isSame := func(other usage.Line) bool {
			cpuError := math.Abs(other.CPUHours - line.Total.CPUHours)
			memoryError := math.Abs(other.EndedGiBHours - line.Total.EndedGiBHours)
			return other.Key == key && other.Runs == line.Total.Runs && cpuError+memoryError < 1e-6
		}
		if !slices.ContainsFunc(want, isSame) {
			t.Errorf("%+v is not among %+v", line, want)
		}
	}
	if len(lines) != len(want) || runs != total.Runs {
		t.Errorf("there are %d lines of %d runs, want %d of %d", len(lines), runs, len(want), total.Runs)
	}

	r.history = r.history[:1]
	day := api.Period{Since: r.now.Add(-12 * time.Hour), Until: r.now.Add(12 * time.Hour)}
	use := start(r, bob, api.NodeUse, api.NodePeriod{Node: "n1", Period: day}).result()
	if use[0] != (api.Booked{CPUs: 2, Memory: 1 << 30}) || use[71] != use[0] || use[72] != (api.Booked{}) {
		t.Errorf("the node's use is %v", use)
	}
	start(r, bob, api.Usage, api.Period{Until: r.now}).expectRefusal("20 years")
}

func TestARunThatEndsDuringASumCountsOnce(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	ended := *start(r, ann, api.Jobs, api.JobFilter{Refs: []job.Ref{{ID: id}}}).result().Jobs[0]
	ended.State = job.Completed
	ended.Ended = r.now // Its node gives this time, so it may be earlier than the call's.
	r.history = testHistory{&ended}
	period := api.Period{Since: r.now.Add(-time.Hour), Until: r.now.Add(time.Hour)}
	if lines := start(r, bob, api.Usage, period).result(); len(lines) != 1 || lines[0].Total.Runs != 1 {
		t.Errorf("the sums are %+v", lines)
	}
}

func TestALinkWorksOnceAndNotAfterAnElection(t *testing.T) {
	r := newRig(t, "n1")
	var links []string
	for range maxLinksOfUser + 1 {
		links = append(links, start(r, ann, protocol.ExpectLink, api.None{}).result())
	}
	start(r, ann, protocol.UseLink, links[0]).expectRefusal("too old")
	start(r, bob, protocol.UseLink, links[1]).expectRefusal("too old")
	first := start(r, ann, protocol.UseLink, links[1])
	first.result()
	first.send() // The reply was lost.
	first.result()
	start(r, ann, protocol.UseLink, links[1]).expectRefusal("has been used")

	r.now = r.now.Add(api.LinkLifetime + time.Second)
	start(r, ann, protocol.UseLink, links[2]).expectRefusal("too old")
	late := start(r, ann, protocol.ExpectLink, api.None{}).result()
	r.elect()
	start(r, ann, protocol.UseLink, late).expectRefusal("election")
}
