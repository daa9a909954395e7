package accounting

import (
	"flag"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func startDaemon(t testing.TB) *slurmtest.Daemon {
	return slurmtest.Start(t, Sacct(), Sstat(), Seff(), Sreport(), Sshare(), Sacctmgr())
}

func TestTranscript(t *testing.T) {
	d := startDaemon(t)
	d.Reply(string(api.Stats), map[string]contract.LiveUsage{
		"n1": {Steps: map[job.StepID]job.Usage{0: {UserCPU: time.Minute, PeakMemory: 100 * topology.MiB}}},
		"n2": {Steps: map[job.StepID]job.Usage{0: {UserCPU: 3 * time.Minute, PeakMemory: 300 * topology.MiB}}},
	})
	d.CheckTranscript(t, "testdata/accounting.txt", *update)
}

func TestEveryFieldPrintsForEveryRow(t *testing.T) {
	d := startDaemon(t)
	// AiiDA asks for all that --helpformat lists, with a comma at the end.
	allListedBy := func(name string) string {
		return strings.Join(strings.Fields(d.Run(t, name+" --helpformat", "").Stdout), ",") + ","
	}
	for line, columns := range map[string]int{
		"sacct --parsable -j 5,7,8,10 --format=" + allListedBy("sacct"): len(sacctFields()),
		"sstat -p -j 7 --format=" + allListedBy("sstat"):                len(sstatFields()),
	} {
		slurmtest.CheckColumnCount(t, line, d.Run(t, line, ""), columns)
	}
}

func TestEveryColumnOfAUsersTextIsMarked(t *testing.T) { slurmtest.CheckUserText(t, sacctFields()) }

// A limit that is added to the settings needs a column too.
func TestSacctmgrShowsEveryLimit(t *testing.T) {
	var limits sched.Limits
	unlimited := limitsRow(limits, limits)
	for name, field := range slurmtest.Fields(&limits) {
		if name == "Resources" {
			continue // The config file has no key that sets it.
		}
		switch {
		case name == "GPUsOfType":
			limits.GPUsOfType = []topology.Counted{{Name: "a100"}}
		case field.Kind() == reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		default:
			t.Fatalf("this test cannot set the limit %s", name)
		}
		if maps.Equal(accountRow(&sched.Account{Limits: limits}), accountRow(&sched.Account{})) {
			t.Errorf("no column shows an account's limit %s", name)
		}
		if maps.Equal(limitsRow(limits, sched.Limits{}), unlimited) {
			t.Errorf("no column shows a user's own limit %s", name)
		}
		if maps.Equal(limitsRow(sched.Limits{}, limits), unlimited) {
			t.Errorf("no column shows the general limit %s", name)
		}
		field.SetZero()
	}
}

func TestAnEmptyUnitIsRefused(t *testing.T) {
	startDaemon(t).MustRefuse(t, "sacct --units=", "not one of K")
}

func TestHistoryPeriodAndOwner(t *testing.T) {
	d := startDaemon(t)
	midnight := slurmtest.Noon.Add(-12 * time.Hour)
	for line, want := range map[string]struct {
		since, until time.Time
		own          bool
	}{
		"sacct":                        {since: midnight, own: true},
		"sacct -a -S now-1hour -E now": {since: slurmtest.Noon.Add(-time.Hour), until: slurmtest.Noon.Add(time.Second)},
		"sacct -j 5":                   {},
		"sacct -s R":                   {since: slurmtest.Noon, own: true},
		"sacct -s R -S 00:00 -u bob":   {since: midnight, until: midnight.Add(time.Second)},
	} {
		d.MustRun(t, line, "")
		f := slurmtest.Last(t, d, api.History)
		if !f.Since.Equal(want.since) || !f.Until.Equal(want.until) || slices.Contains(f.UIDs, 1000) != want.own {
			t.Errorf("%s: from %v to %v for %v; want %+v", line, f.Since, f.Until, f.UIDs, want)
		}
	}
}

// 200 nodes of 100 CPUs wait for 10 days and run for 10, at three quarters of their speed.
func TestCPUTimeOfCenturies(t *testing.T) {
	const day = 24 * time.Hour
	d := startDaemon(t)
	used := job.Usage{UserCPU: 750 * day}
	j := d.Jobs[0]
	j.Submitted = slurmtest.Noon.Add(-20 * day)
	j.Started = slurmtest.Noon.Add(-10 * day)
	j.Ended = slurmtest.Noon
	j.Allocation = slices.Repeat(job.Allocation{{Node: "n1", CPUs: slurmtest.Sequence(100), Usage: used}}, 200)
	result := &job.StepResult{Usage: used}
	alloc := job.StepAlloc{Node: "n1", Ranks: slurmtest.Sequence(1), CPUs: slurmtest.Sequence(100), Result: result}
	j.Steps = []*job.Step{{
		State: job.Completed, Started: j.Started, Ended: j.Ended,
		Allocs: slices.Repeat([]job.StepAlloc{alloc}, 200),
	}}
	for line, want := range map[string]string{
		"sacct -j 5 -nPX -o CPUTime,CPUTimeRAW,TotalCPU": "200000-00:00:00|17280000000|150000-00:00:00\n",
		"sacct -j 5 -nPX -o PlannedCPU,PlannedCPURAW":    "200000-00:00:00|17280000000\n",
		"sacct -j 5 -nP -o JobID,UserCPU,AveCPU,TRESUsageInTot": "5.0|150000-00:00:00|750-00:00:00|" +
			"cpu=150000-00:00:00,",
		"seff 5": "CPU Utilized: 150000-00:00:00\nCPU Efficiency: 75.00% of 200000-00:00:00 core-walltime\n",
	} {
		if result := d.Run(t, line, ""); !strings.Contains(result.Stdout, want) {
			t.Errorf("%s printed %q and %q, want %q", line, result.Stdout, result.Stderr, want)
		}
	}
}

func TestStepsAreListedInSlurmsOrder(t *testing.T) {
	d := startDaemon(t)
	d.Jobs[0].Steps = []*job.Step{{ID: 1}, {ID: job.ExternStep}, {ID: 0}, {ID: job.BatchStep}}
	slurmtest.Equal(t, "ids", d.Run(t, "sacct -nP -j 5 -o JobID", "").Stdout, "5\n5.batch\n5.extern\n5.0\n5.1\n")
}

// The forms are those that Slurm 24.11 prints for such a cluster, but for the differences in docs/slurm.md.
func TestShardsDevicesAndLicencesAreListed(t *testing.T) {
	d := startDaemon(t)
	d.UseGresSample()
	d.CheckTranscript(t, "testdata/gres.txt", *update)
}
