package submit

import (
	"strings"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestQsubNamesItsFilesAsPBSDoes(t *testing.T) {
	d := startDaemon(t)
	logs := t.TempDir()
	for _, test := range []struct {
		line, directives string
		want             job.Files
	}{
		{"qsub", "", job.Files{Stdout: "%x.o%j", Stderr: "%x.e%j"}},
		{"qsub -J 1-3", "", job.Files{Stdout: "%x.o%A.%a", Stderr: "%x.e%A.%a"}},
		{"qsub -j oe", "#PBS -e err\n", job.Files{Stdout: "%x.o%j"}},
		{"qsub", "#PBS -j eo\n", job.Files{Stdout: "%x.e%j"}},
		{"qsub -j n -o mine", "#PBS -j oe -o theirs\n", job.Files{Stdout: "mine", Stderr: "%x.e%j"}},
		{"qsub", "#SBATCH -o out\n", job.Files{Stdout: "out", Stderr: "%x.e%j"}},
		{"qsub -o logs/", "#PBS -t 1-3\n", job.Files{Stdout: "logs/%x.o%A.%a", Stderr: "%x.e%A.%a"}},
		{"qsub -j eo -e " + logs, "", job.Files{Stdout: logs + "/%x.e%j"}},
		{"qsub -d " + logs + " -j oe -o .", "", job.Files{Stdout: "./%x.o%j"}},
		{"qsub -j oe", "#PBS -o $PBS_O_WORKDIR/out.$PBS_JOBID\n", job.Files{Stdout: "./out.%j"}},
	} {
		d.MustRun(t, test.line, test.directives+"true\n")
		slurmtest.Equal(t, test.line+" "+test.directives, slurmtest.Last(t, d, api.Submit).Request.Files, test.want)
	}
}

func TestQsubsCommandLineGoesOnTopOfTheScript(t *testing.T) {
	d := startDaemon(t)
	result := d.Run(t, "qsub -N mine -l walltime=180 -v B=2 -W depend=afterokarray:7[].head:8[2] -F 'x \"y z\"'",
		"#PBS -N theirs -S /bin/zsh -l nodes=2:ppn=3 -v A=1\necho $A\n")
	slurmtest.Equal(t, "messages", result.Stderr, "")
	slurmtest.Equal(t, "id", strings.Trim(result.Stdout, "0123456789"), "\n")
	s := slurmtest.Last(t, d, api.Submit)
	r := s.Request
	slurmtest.Equal(t, "request",
		[]any{r.PBS, r.Name, r.TimeLimit, r.Shape().TasksPerNode, r.Dependency.Text(), s.Program.Argv},
		[]any{true, "mine", 3 * time.Minute, 3, "afterok:7,afterok:8_2", []string{"x", "y z"}})
	slurmtest.Contains(t, "script", s.Program.Script, "#!/bin/zsh\n#PBS -N theirs")
	slurmtest.Contains(t, "variables", strings.Join(s.Program.Env.Entries(), " "), " A=1 B=2")
}

func TestQsubTakesACommandAndScriptsAsPeopleSaveThem(t *testing.T) {
	d := startDaemon(t)
	d.MustRun(t, "qsub -z -- echo -n 'a b'", "")
	s := slurmtest.Last(t, d, api.Submit)
	slurmtest.Equal(t, "command", []any{s.Request.Name, s.Program.Argv}, []any{"STDIN", []string{"echo", "-n", "a b"}})

	d.MustRun(t, "qsub -S /bin/sh", savedOnWindows("#PBS -N dos\ntrue\n"))
	slurmtest.Equal(t, "script", slurmtest.Last(t, d, api.Submit).Program.Script, "#!/bin/sh\n#PBS -N dos\ntrue\n")

	slurmtest.Contains(t, "binary", d.Run(t, "qsub", "\x7fELF\x00\x00").Stderr, "binary file")
	d.MustRefuse(t, "qsub", "empty")
	d.MustRefuse(t, "qsub a.pbs b", "-F")
	d.MustRefuse(t, "qsub -I a.pbs", "takes no script")
}

func TestQsubCountsResourcesAsPBSDoes(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string][2]int{
		"qsub -l mem=4gb -l nodes=2:ppn=2":                 {2048, 0},
		"qsub -l nodes=3,mem=1000mb":                       {334, 0},
		"qsub -l nodes=1:ppn=2,mem=4gb":                    {4096, 0},
		"qsub -l mem=1gb -l select=2:mem=4gb":              {4096, 0},
		"qsub -l select=2:ncpus=8:mpiprocs=2":              {0, 4},
		"qsub -l select=2:ncpus=8:mpiprocs=2:ompthreads=3": {0, 3},
	} {
		d.MustRun(t, line, "true\n")
		shape := *new(slurmtest.Last(t, d, api.Submit).Request).Shape()
		slurmtest.Equal(t, line, [2]int{int(shape.MemPerNode.MiB()), shape.CPUsPerTask}, want)
	}
}
