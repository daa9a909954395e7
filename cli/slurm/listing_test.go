package slurm

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/topology"
)

var update = flag.Bool("update", false, "rewrite the transcripts and the page of options")

func checkFile(t *testing.T, path, old, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	wanted := strings.Split(old+"\n", "\n")
	lines := strings.Split(got+"\n", "\n")
	for i := range min(len(wanted), len(lines)) {
		if wanted[i] != lines[i] {
			t.Fatalf("%s, line %d:\n got %q\nwant %q\nif that is right, run the test with -update", path, i+1, lines[i], wanted[i])
		}
	}
	if old != got {
		t.Fatalf("%s has %d lines, want %d", path, len(wanted), len(lines))
	}
}

// Each file in testdata is commands, after "$ ", with what they print for the sample cluster.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no transcripts:", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			old, err := readFile(path)
			if err != nil {
				t.Fatal(err)
			}
			d := startDaemon(t)
			d.reply(string(api.Stats), map[string]contract.LiveUsage{
				"n1": {Steps: map[job.StepID]job.Usage{0: {UserCPU: time.Minute, PeakMemory: 100 * topology.MiB}}},
				"n2": {Steps: map[job.StepID]job.Usage{0: {UserCPU: 3 * time.Minute, PeakMemory: 300 * topology.MiB}}},
			})
			var got strings.Builder
			for _, line := range numberedLines(old) {
				if command, found := strings.CutPrefix(line, "$ "); found {
					o := d.run(t, command, "")
					for _, printed := range numberedLines(line + "\n" + o.stdout.String() + o.stderr.String()) {
						fmt.Fprintln(&got, strings.TrimRight(printed, " "))
					}
					if o.status != 0 {
						fmt.Fprintf(&got, "[exit %d]\n", o.status)
					}
				}
			}
			checkFile(t, path, old, got.String())
		})
	}
}

func TestOptionsPage(t *testing.T) {
	const path = "../../docs/slurm-options.md"
	old, err := readFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	checkFile(t, path, old, optionsPage())
}

func TestEveryCommandHasHelpAVersionAndDistinctOptions(t *testing.T) {
	d := startDaemon(t)
	for _, m := range Manuals() {
		if o := d.run(t, m.Name+" --version", ""); o.status != 0 || o.stdout.String() != "slurm 24.05.8 (skerry)\n" {
			t.Errorf("%s --version: %d, %q", m.Name, o.status, &o.stdout)
		}
		if o := d.run(t, m.Name+" --no-such-thing", ""); o.status != 1 || !strings.HasPrefix(o.stderr.String(), m.Name+": error: unrecognized option") {
			t.Errorf("%s with an unknown option: %d, %q", m.Name, o.status, &o.stderr)
		}
		help := d.run(t, m.Name+" --help", "").stdout.String()
		seen := map[string]bool{}
		for _, o := range m.Options {
			if !strings.Contains(help, o.Name()) || o.Help == "" {
				t.Errorf("%s %s has no help", m.Name, o.Name())
			}
			for _, name := range slices.Concat(o.Long, strings.Fields(o.Short)) {
				if seen[name] {
					t.Errorf("%s has two options named %s", m.Name, name)
				}
				seen[name] = true
			}
		}
	}
}

func TestEveryFieldPrintsForEveryRow(t *testing.T) {
	d := startDaemon(t)
	names := func(fields []jobField, suffix string) (format string) {
		for _, f := range fields {
			format += f.Name + suffix + ","
		}
		return format
	}
	// AiiDA asks for all that --helpformat lists, with a comma at the end.
	listed := strings.Join(strings.Fields(d.run(t, "sacct --helpformat", "").stdout.String()), ",") + ","
	for line, columns := range map[string]int{
		"sacct --parsable -j 5,7,8,10 --format=" + listed:          len(accountingFields()),
		"squeue -t all -O '" + names(queueFields(), ":\x1f") + "'": len(queueFields()),
		"squeue -s -O '" + names(stepFields(), ":\x1f") + "'":      len(stepFields()),
		"sstat -p -j 7 --format=" + names(statFields(), ""):        len(statFields()),
	} {
		o := d.run(t, line, "")
		rows := strings.Split(strings.TrimSuffix(strings.ReplaceAll(o.stdout.String(), "\x1f", "|"), "\n"), "\n")
		if o.status != 0 || o.stderr.Len() > 0 || len(rows) < 2 {
			t.Errorf("%.30s: status %d, %d lines: %s", line, o.status, len(rows), &o.stderr)
		}
		for _, row := range rows {
			if strings.Count(row, "|") != columns || !strings.HasSuffix(row, "|") {
				t.Errorf("%.30s: want %d columns in %q", line, columns, row)
			}
		}
	}
}

func TestQueueAsksForNoMoreThanItPrints(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string][2]bool{
		"squeue": {true, false}, "squeue --start": {true, true}, "squeue -o %k": {false, false}, "squeue -S Z": {false, false}, "squeue -O StdOut,StartTime": {false, true},
	} {
		d.mustRun(t, line, "")
		if f := last(t, d, api.Jobs); [2]bool{f.Brief, f.Estimates} != want {
			t.Errorf("%s: Brief %v, Estimates %v; want %v", line, f.Brief, f.Estimates, want)
		}
	}
}

func TestHistoryPeriodAndOwner(t *testing.T) {
	d := startDaemon(t)
	midnight := noon.Add(-12 * time.Hour)
	for line, want := range map[string]struct {
		since, until time.Time
		own          bool
	}{
		"sacct":                        {since: midnight, own: true},
		"sacct -a -S now-1hour -E now": {since: noon.Add(-time.Hour), until: noon.Add(time.Second)},
		"sacct -j 5":                   {},
		"sacct -s R":                   {since: noon, own: true},
		"sacct -s R -S 00:00 -u bob":   {since: midnight, until: midnight.Add(time.Second)},
	} {
		d.mustRun(t, line, "")
		if f := last(t, d, api.History); !f.Since.Equal(want.since) || !f.Until.Equal(want.until) || slices.Contains(f.UIDs, 1000) != want.own {
			t.Errorf("%s: from %v to %v for %v; want %+v", line, f.Since, f.Until, f.UIDs, want)
		}
	}
}

func TestAnOutageIsNotAnEmptyQueue(t *testing.T) {
	d := &daemon{socket: filepath.Join(t.TempDir(), "none")}
	o := d.run(t, "squeue -h -j 7", "")
	if o.status != 1 || !strings.HasPrefix(o.stderr.String(), "slurm_load_jobs error: Unable to contact slurm controller") {
		t.Errorf("status %d: %s", o.status, &o.stderr)
	}
}

func BenchmarkSqueue(b *testing.B) {
	d := startDaemon(b)
	list := api.JobList{Now: noon}
	for i := range 5000 {
		j := *d.jobs[4]
		j.ID = job.ID(i + 1)
		j.Hold = ""
		j.Wait = job.Wait{Reason: "Priority", Priority: int64(5000 - i)}
		list.Jobs = append(list.Jobs, &j)
	}
	d.reply(string(api.Jobs), list)
	for b.Loop() {
		if o := d.run(b, "squeue", ""); o.status != 0 {
			b.Fatal(&o.stderr)
		}
	}
}
