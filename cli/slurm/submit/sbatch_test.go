package submit

import (
	"strings"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	d := startDaemon(t)
	const clean = "#!/bin/sh\n#SBATCH -t 5\ntrue\n"
	const payload = "\x00\xff\r\n\r\ufeff"
	for saved, want := range map[string]string{
		strings.ReplaceAll(clean, "\n", "\r\n"): clean,
		"\ufeff" + clean:                        clean,
		savedOnWindows(clean):                   clean,
		"\n" + clean:                            "#!/bin/sh\n\n#SBATCH -t 5\ntrue\n",
		savedOnWindows("\n" + clean):            "#!/bin/sh\n\n#SBATCH -t 5\ntrue\n",
		clean + payload:                         clean + payload,
	} {
		d.MustRun(t, "sbatch", saved)
		s := slurmtest.Last(t, d, api.Submit)
		slurmtest.Equal(t, saved, []any{s.Program.Script, s.Request.TimeLimit}, []any{want, 5 * time.Minute})
	}
	result := d.Run(t, "sbatch", clean+"echo\r\n")
	slurmtest.Contains(t, "mixed line ends", result.Stderr, `line 4 of the script ends in \r\n`)
	slurmtest.Equal(t, "mixed line ends", slurmtest.Last(t, d, api.Submit).Program.Script, clean+"echo\r\n")
}

func TestWaitGivesTheJobsStatus(t *testing.T) {
	d := startDaemon(t)
	for want, j := range map[int]*job.Job{
		0: {State: job.Completed},
		7: {State: job.Failed, Exit: job.Exit{Code: 7}},
		1: {State: job.Timeout},
	} {
		d.Reply(string(api.Await), api.JobList{Jobs: []*job.Job{j}})
		slurmtest.Equal(t, string(j.State), d.Run(t, "sbatch -W --wrap true", "").Status, want)
	}
}

// No script may crash sbatch, and one that is accepted arrives unchanged.
func FuzzScript(f *testing.F) {
	for _, line := range []string{
		"#SBATCH -N2 -t 1-0 -J 'a b' --begin=noon",
		"#PBS -l select=2:ncpus=4 -a 1200",
		"#SBATCH --export=A='1,2' --signal=B:1@2 --gres=gpu:x:1 -B 1:2",
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if strings.Contains(lines, "/") {
			return // It could name any file of the machine as a host list.
		}
		script := "#!/bin/sh\n" + lines
		inv := slurmtest.Unreachable(t).Invocation(t, "sbatch --export-file=/dev/null", script)
		o := &submitOptions{now: inv.Now}
		if s, err := o.readBatchJob(inv, fakeLogin); err == nil && s.Program.Script != script {
			t.Errorf("the script became %q", s.Program.Script)
		}
	})
}
