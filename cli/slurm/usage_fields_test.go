package slurm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
)

// 200 nodes of 100 CPUs wait for 10 days and run for 10, at three quarters of their speed.
func TestCPUTimeOfCenturies(t *testing.T) {
	const day = 24 * time.Hour
	d := startDaemon(t)
	used := job.Usage{UserCPU: 750 * day}
	j := d.jobs[0]
	j.Submitted = noon.Add(-20 * day)
	j.Started = noon.Add(-10 * day)
	j.Ended = noon
	j.Allocation = slices.Repeat(job.Allocation{{Node: "n1", CPUs: ids(100), Usage: used}}, 200)
	j.Steps = []*job.Step{{
		State: job.Completed, Started: j.Started, Ended: j.Ended,
		Allocs: slices.Repeat([]job.StepAlloc{{Node: "n1", Ranks: ids(1), CPUs: ids(100), Result: &job.StepResult{Usage: used}}}, 200),
	}}
	for command, want := range map[string]string{
		"sacct -j 5 -nPX -o CPUTime,CPUTimeRAW,TotalCPU":        "200000-00:00:00|17280000000|150000-00:00:00\n",
		"sacct -j 5 -nPX -o PlannedCPU,PlannedCPURAW":           "200000-00:00:00|17280000000\n",
		"sacct -j 5 -nP -o JobID,UserCPU,AveCPU,TRESUsageInTot": "5.0|150000-00:00:00|750-00:00:00|cpu=150000-00:00:00,",
		"seff 5": "CPU Utilized: 150000-00:00:00\nCPU Efficiency: 75.00% of 200000-00:00:00 core-walltime\n",
	} {
		if o := d.run(t, command, ""); !strings.Contains(o.stdout.String(), want) {
			t.Errorf("%s printed %q and %q, want %q", command, &o.stdout, &o.stderr, want)
		}
	}
}
