package submit

import (
	"os"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestTildeIsTheHomeDirectory(t *testing.T) {
	d := startDaemon(t)
	t.Setenv("HOME", "/home/100%")
	d.MustRun(t, "sbatch --error=./~/e", "#!/bin/sh\n#SBATCH -o ~/logs/%j.out -D ~\n")
	r := slurmtest.Last(t, d, api.Submit).Request
	slurmtest.Equal(t, "files", r.Files, job.Files{Stdout: "/home/100%%/logs/%j.out", Stderr: "./~/e"})
	slurmtest.Equal(t, "directory", r.WorkDir, "/home/100%")
	d.MustRefuse(t, "sbatch --wrap true -o ~no-such-user/x", "cannot tell which home directory")
	slurmtest.Contains(t, "a name", d.Run(t, "sbatch --wrap true -o $JOB.out", "").Stderr,
		"warning: --output: no shell")
}

func TestHostFiles(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	for _, text := range []string{
		"n1\nn1\nn2\n", savedOnWindows("n1*2\nn2\n"), "n1\rn1\rn2", "N1.lab.org:2\nn2.lab.org",
		"n1 slots=2 max_slots=4 # two\nn2\tslots=1\n",
	} {
		slurmtest.WriteFile(t, "hosts", text)
		d.MustRun(t, "sbatch --wrap true -m arbitrary -F hosts", "")
		shape := *new(slurmtest.Last(t, d, api.Submit).Request).Shape()
		slurmtest.Equal(t, text, [][]string{shape.Nodes, shape.Layout.Hosts},
			[][]string{{"n1", "n2"}, {"n1", "n1", "n2"}})
	}
	slurmtest.WriteFile(t, "hosts", "n1\nn2 cpu=2\n")
	d.MustRefuse(t, "sbatch --wrap true -F hosts", `hosts, line 2: cannot read "n2 cpu=2"`)
	slurmtest.WriteFile(t, "hosts", "# none\n")
	d.MustRefuse(t, "sbatch --wrap true -F hosts", "names no host")
	d.MustRun(t, "sbatch --wrap true -x ./hosts", "")
}

func TestOutputReplacesNoOtherFile(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "in.txt", "data")
	slurmtest.WriteFile(t, "job.sh", "#!/bin/sh\n")
	slurmtest.WriteFile(t, "hosts", "n1\n")
	slurmtest.WriteFile(t, "fit.py", "print(1)\n")
	for _, err := range []error{os.Symlink("in.txt", "alias"), os.WriteFile("prog", []byte("\x7fELF"), 0o755)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"sbatch -i in.txt -o in.txt --wrap cat":      `--output: "in.txt" is the input`,
		"sbatch -i in.txt -e alias --wrap cat":       `--error: "alias" is the input`,
		"sbatch -a 1-3 -i d.%a -o ./d.%a --wrap cat": "is the input",
		"sbatch -o %x job.sh":                        "is the script itself",
		"srun -i in.txt -o in.txt cat":               "is the input",
		"sbatch -o job.sh --wrap true":               "is a program",
		"srun -o fit.py python3 fit.py":              "is code that the command runs",
		"sbatch -F hosts -o hosts job.sh":            "is the host file",
		"srun -w ./hosts -e hosts true":              "is the host file",
		"srun -o ./prog data":                        "is a program",
	} {
		d.MustRefuse(t, line, want)
	}
	d.MustRun(t, "sbatch -i none -o /dev/null -e in.txt job.sh", "")
}
