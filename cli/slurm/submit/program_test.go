package submit

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestExport(t *testing.T) {
	d := startDaemon(t)
	for export, want := range map[string][]string{
		"": {"A=1", "B=x y", "SLURM_TIME_FORMAT=%s", "TMPDIR=/tmp"},
		"--open-mode=append --get-user-env": {
			"MODULEPATH=/opt", "A=1", "B=x y", "SLURM_TIME_FORMAT=%s", "SLURM_OPEN_MODE=a", "TMPDIR=/tmp",
		},
		"--export=NIL": {"SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=NIL", "TMPDIR=/tmp"},
		"--export=NONE": {
			"B=profile", "MODULEPATH=/opt", "SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=NONE", "TMPDIR=/tmp",
		},
		"--export=B,TMPDIR=/x,MISSING": {
			"MODULEPATH=/opt", "SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=B,TMPDIR=/x,MISSING", "B=x y", "TMPDIR=/x",
		},
		`'--export=A="2,3",ALL,C='`: {
			"B=x y", "SLURM_TIME_FORMAT=%s", `SLURM_EXPORT_ENV=A="2,3",ALL,C=`, "A=2,3", "C=", "TMPDIR=/tmp",
		},
	} {
		d.MustRun(t, "A=1 'B=x y' SLURM_NTASKS=9 SLURM_TIME_FORMAT=%s sbatch --wrap true "+export, "")
		p := slurmtest.Last(t, d, api.Submit).Program
		slurmtest.Equal(t, export, p.Env.Entries(), want)
		slurmtest.Equal(t, export+" needs a login's variables", p.LoginEnv,
			export != "" && !strings.Contains(export, "ALL"))
	}
}

func TestExportFiles(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	for text, warning := range map[string]string{
		"A=1\x00": "", "A=1\r\n": "", "\ufeffA=1\x00\n": "", savedOnWindows("A=1\x00"): "",
		"A=1\x00secret\x00": "sbatch: warning: --export-file: entry 2 is ignored, since it is not NAME=VALUE\n",
	} {
		slurmtest.WriteFile(t, "env", text)
		slurmtest.Equal(t, text, d.Run(t, "sbatch --wrap true --export-file=env", "").Stderr, warning)
		slurmtest.Equal(t, text, slurmtest.Last(t, d, api.Submit).Program.Env.Entries(), []string{"A=1", "TMPDIR=/tmp"})
	}
	slurmtest.WriteFile(t, "env", "A=1\nB=2\n")
	d.MustRefuse(t, "sbatch --wrap true --export-file=env", "entries must end in NUL")
}

// The Go runtime raises this limit before any code of ours runs.
func TestOpenFileLimitIsTheSubmittersOwn(t *testing.T) {
	if os.Getenv("CHECK_LIMIT") != "" {
		slurmtest.Equal(t, "limits", softLimits([]int{syscall.RLIMIT_NOFILE}),
			[]job.Rlimit{{Resource: syscall.RLIMIT_NOFILE, Soft: 200}})
		return
	}
	const script = `ulimit -Sn 200 && CHECK_LIMIT=1 exec "$0" -test.run "$1"`
	out, err := exec.Command("sh", "-c", script, os.Args[0], t.Name()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAProgramsArgumentsStayOutOfItsName(t *testing.T) {
	name, err := nameFromProgram("srun", "./prog --password=a/b", t.TempDir())
	slurmtest.Equal(t, "name", []any{name, err}, []any{"prog", nil})
}
