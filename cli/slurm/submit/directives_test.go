package submit

import (
	"strings"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

func TestPBSLines(t *testing.T) {
	d := startDaemon(t)
	for lines, want := range map[string]job.Shape{
		"-l nodes=2:ppn=4:gpus=1,pmem=2gb": {
			MinNodes: 2, MaxNodes: 2, Tasks: 8, TasksPerNode: 4, GPUsPerNode: 1, MemPerCPU: 2 * topology.GiB,
		},
		"-l nodes=n1:ppn=2+n2:ppn=3": {
			MinNodes: 2, MaxNodes: 2, Tasks: 5, Nodes: []string{"n1", "n2"},
		},
		"-l select=2:ncpus=8:mpiprocs=4:mem=1048576b": {
			MinNodes: 2, MaxNodes: 2, MinCPUs: 8, TasksPerNode: 4, CPUsPerTask: 2, MemPerNode: topology.MiB,
		},
		"-l ncpus=16 -l place=scatter:exclhost -V": {MinCPUs: 16, Exclusive: job.ExclusiveNode},
		"-l place=excl": {Exclusive: job.ExclusiveNode},
	} {
		d.MustRun(t, "sbatch", "#!/bin/sh\n#PBS "+lines+"\n")
		slurmtest.Equal(t, lines, *new(slurmtest.Last(t, d, api.Submit).Request).Shape(), want)
	}
	d.MustRun(t, "sbatch",
		"#!/bin/sh\n#PBS -e err -o host:logs/ -m abe\n#PBS -j oe -a 1530 -r n -W depend=afterok:7 -l cput=1:00:30\n")
	r := slurmtest.Last(t, d, api.Submit).Request
	slurmtest.Equal(t, "the rest", []any{
		r.Files, r.MailTypes, r.Begin.UTC(), r.Requeue, r.Dependency.String(), r.CPUTime,
	},
		[]any{job.Files{Stdout: "logs/%x.o%j"}, []string{"FAIL", "BEGIN", "END"}, slurmtest.Noon.Add(210 * time.Minute),
			job.RequeueNever, "afterok:7(unfulfilled)", 3630 * time.Second})
}

func TestPBSLinesAddUp(t *testing.T) {
	d := startDaemon(t)
	d.MustRun(t, "sbatch",
		"#!/bin/sh\n#PBS -v A=1 -W depend=afterok:7 -e err -j eo\n#PBS -v B=2 -W depend=afterany:8\n")
	s := slurmtest.Last(t, d, api.Submit)
	slurmtest.Contains(t, "variables", strings.Join(s.Program.Env.Entries(), " "), " A=1 B=2")
	slurmtest.Equal(t, "dependency", s.Request.Dependency.Text(), "afterok:7,afterany:8")
	slurmtest.Equal(t, "files", s.Request.Files, job.Files{Stdout: "err"})
}

func TestBSUBLines(t *testing.T) {
	d := startDaemon(t)
	d.MustRun(t, "sbatch", "#!/bin/sh\n#BSUB -J fit -cwd /data -W 1:30\n")
	r := slurmtest.Last(t, d, api.Submit).Request
	slurmtest.Equal(t, "request", []any{r.Name, r.WorkDir, r.TimeLimit}, []any{"fit", "/data", 90 * time.Minute})
}

func TestValuesMayLookLikeMistakes(t *testing.T) {
	d := startDaemon(t)
	for line, name := range map[string]string{
		`#SBATCH --comment "– rerun" -J "—test"`: "—test",
		`#PBS -N "—test"`:                        "—test",
		`#BSUB -J "—test"`:                       "—test",
		`#SBATCH -J 'lr{1,2}' -o logs/%x/%j.out`: "lr{1,2}",
	} {
		d.MustRun(t, "sbatch", "#!/bin/sh\n"+line+"\n")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.Submit).Request.Name, name)
	}
}

func TestDirectivesThatAreNotReadAreNamed(t *testing.T) {
	d := startDaemon(t)
	for lines, want := range map[string]string{
		"true\n#SBATCH -t 5":          "line 3 is ignored: #SBATCH lines must come before the first command, on line 2",
		"true\n#PBS -N x":             "line 3 is ignored: #PBS lines",
		" #SBATCH -t 5":               "line 2 is ignored: #SBATCH must be at the very start",
		"\u200b#SBATCH -t 5":          `'\u200b' comes before it`,
		"#sbatch -t 5":                `line 2 is ignored: "#sbatch -t 5" is no directive`,
		"#SBTACH -t 5":                `start it with "#SBATCH -"`,
		"# SBATCH -t 5":               `start it with "#SBATCH -"`,
		"SBATCH -t 5":                 `start it with "#SBATCH -"`,
		"#pbs -N x":                   `start it with "#PBS -"`,
		"#PBS walltime=1:00":          `start it with "#PBS -"`,
		"#SBATCH -J run#2 --time=60":  `line 2: "#2 --time=60" is ignored`,
		"#SBATCH -N1 #SBATCH -t 5":    "a line of its own",
		"#SBATCH -N1 \\\n#  --time=5": "line 3 is ignored: a backslash",
		"#SBATCH --wrap=true":         "--wrap is ignored",
		"#PBS -l waltime=1:00:00":     `"waltime=1:00:00" of -l is ignored`,
		"#PBS -l nodes=1:ib":          `"ib" of -l is ignored`,
		"#PBS -l walltime=3600":       "counts minutes",
		"#PBS -W group_list=lab":      `"group_list=lab" of -W is ignored`,
	} {
		result := d.Run(t, "sbatch", "#!/bin/sh\n"+lines+"\n")
		unread := slurmtest.Last(t, d, api.Submit).Request.Unread
		if result.Status != 0 || len(unread) != 1 {
			t.Errorf("%q: status %d, %q, %q", lines, result.Status, result.Stderr, unread)
			continue
		}
		slurmtest.Contains(t, lines, unread[0], want)
		slurmtest.Equal(t, lines, result.Stderr, "sbatch: warning: "+unread[0]+"\n")
	}
	d.Run(t, "sbatch", "#!/bin/sh\ntrue\n"+strings.Repeat("#SBATCH -t 5\n", 50))
	unread := slurmtest.Last(t, d, api.Submit).Request.Unread
	slurmtest.Equal(t, "many", []any{len(unread), unread[len(unread)-1]}, []any{20, "31 more directives are ignored"})
}

func TestCommentsGetNoWarning(t *testing.T) {
	startDaemon(t).MustRun(t, "sbatch", `#!/bin/sh
##SBATCH -t 5
#!SBATCH -t 5
# #SBATCH -t 5
# sbatch -N2 job.sh
#patch -p1
#SLURM options
#PBS – the old ones
#SBATCH -J 'a#b' # --time=5
#SBATCH --ignore-pbs
#pbs -N x
sbatch -N2 next.sh
#sbatch -N2 next.sh
#PBS -N late
`)
}
