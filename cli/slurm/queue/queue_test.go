package queue

import (
	"flag"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func startDaemon(t testing.TB) *slurmtest.Daemon {
	return slurmtest.Start(t, Squeue(), Sinfo(), Sprio(), Qstat())
}

func TestTranscripts(t *testing.T) {
	for _, name := range []string{"squeue", "sinfo", "sprio", "qstat"} {
		t.Run(name, func(t *testing.T) { startDaemon(t).CheckTranscript(t, "testdata/"+name+".txt", *update) })
	}
}

// allNames lists every field for a --format, each followed by suffix.
func allNames(fields []jobField, suffix string) string {
	var names strings.Builder
	for _, f := range fields {
		names.WriteString(f.Name + suffix + ",")
	}
	return names.String()
}

func TestEveryFieldPrintsForEveryRow(t *testing.T) {
	d := startDaemon(t)
	for line, columns := range map[string]int{
		"squeue -t all -O '" + allNames(jobFields(), ":\x1f") + "'": len(jobFields()),
		"squeue -s -O '" + allNames(stepFields(), ":\x1f") + "'":    len(stepFields()),
	} {
		slurmtest.CheckColumnCount(t, line, d.Run(t, line, ""), columns)
	}
}

func TestEveryColumnOfAUsersTextIsMarked(t *testing.T) {
	// The cluster takes only the type of a GPU that it has, and a host's name is not typed by a user.
	slurmtest.CheckUserText(t, jobFields(), "Shape.GPUType", "SubmitHost")
}

func TestQueueAsksForNoMoreThanItPrints(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string][2]bool{
		"squeue":                     {true, false},
		"squeue --start":             {true, true},
		"squeue -o %k":               {false, false},
		"squeue -S Z":                {false, false},
		"squeue -O StdOut,StartTime": {false, true},
	} {
		d.MustRun(t, line, "")
		if f := slurmtest.Last(t, d, api.Jobs); [2]bool{f.Brief, f.Estimates} != want {
			t.Errorf("%s: Brief %v, Estimates %v; want %v", line, f.Brief, f.Estimates, want)
		}
	}
}

func TestAnOutageIsNotAnEmptyQueue(t *testing.T) {
	d := slurmtest.Unreachable(t, Squeue())
	result := d.Run(t, "squeue -h -j 7", "")
	if result.Status != 1 || !strings.HasPrefix(result.Stderr,
		"slurm_load_jobs error: Unable to contact slurm controller") {
		t.Errorf("status %d: %s", result.Status, result.Stderr)
	}
}

func BenchmarkSqueue(b *testing.B) {
	d := startDaemon(b)
	list := api.JobList{Now: slurmtest.Noon}
	for i := range 5000 {
		j := *d.Jobs[4]
		j.ID = job.ID(i + 1)
		j.Hold = ""
		j.Wait = job.Wait{Reason: "Priority", Priority: int64(5000 - i)}
		list.Jobs = append(list.Jobs, &j)
	}
	d.Reply(string(api.Jobs), list)
	for b.Loop() {
		if result := d.Run(b, "squeue", ""); result.Status != 0 {
			b.Fatal(result.Stderr)
		}
	}
}

// The forms are those that Slurm 24.11 prints for such a cluster, but for the differences in docs/slurm.md.
func TestShardsDevicesAndLicencesAreListed(t *testing.T) {
	d := startDaemon(t)
	d.UseGresSample()
	d.CheckTranscript(t, "testdata/gres.txt", *update)
}
