package slurm

import (
	"os"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
)

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %q is not in %q", what, want, got)
	}
}

func (d *daemon) mustRefuse(t *testing.T, line, want string) {
	t.Helper()
	o := d.run(t, line, "")
	same(t, line, o.status, 1)
	contains(t, line, o.stderr.String(), want)
}

// savedOnWindows is ASCII text as Notepad's "Unicode" saves it.
func savedOnWindows(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(text, "\n", "\r\n"), ""), "\x00") + "\x00"
}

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
		d.mustRun(t, "sbatch", saved)
		s := last(t, d, api.Submit)
		same(t, saved, []any{s.Program.Script, s.Request.TimeLimit}, []any{want, 5 * time.Minute})
	}
	o := d.run(t, "sbatch", clean+"echo\r\n")
	contains(t, "mixed line ends", o.stderr.String(), `line 4 of the script ends in \r\n`)
	same(t, "mixed line ends", last(t, d, api.Submit).Program.Script, clean+"echo\r\n")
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
		o := d.run(t, "sbatch", "#!/bin/sh\n"+lines+"\n")
		unread := last(t, d, api.Submit).Request.Unread
		if o.status != 0 || len(unread) != 1 {
			t.Errorf("%q: status %d, %q, %q", lines, o.status, &o.stderr, unread)
			continue
		}
		contains(t, lines, unread[0], want)
		same(t, lines, o.stderr.String(), "sbatch: warning: "+unread[0]+"\n")
	}
	d.run(t, "sbatch", "#!/bin/sh\ntrue\n"+strings.Repeat("#SBATCH -t 5\n", 50))
	unread := last(t, d, api.Submit).Request.Unread
	same(t, "many", []any{len(unread), unread[len(unread)-1]}, []any{maxUnread, "31 more directives are ignored"})
}

func TestRemarksGetNoWarning(t *testing.T) {
	startDaemon(t).mustRun(t, "sbatch", `#!/bin/sh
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

func TestPBSLinesAddUp(t *testing.T) {
	d := startDaemon(t)
	d.mustRun(t, "sbatch", "#!/bin/sh\n#PBS -v A=1 -W depend=afterok:7 -e err -j eo\n#PBS -v B=2 -W depend=afterany:8\n")
	s := last(t, d, api.Submit)
	contains(t, "variables", strings.Join(s.Program.Env.Entries(), " "), " A=1 B=2")
	same(t, "dependency", s.Request.Dependency.Text(), "afterok:7,afterany:8")
	same(t, "files", s.Request.Files, job.Files{Stdout: "err"})
}

func TestTildeIsTheHomeDirectory(t *testing.T) {
	d := startDaemon(t)
	t.Setenv("HOME", "/home/100%")
	d.mustRun(t, "sbatch --error=./~/e", "#!/bin/sh\n#SBATCH -o ~/logs/%j.out -D ~\n")
	r := last(t, d, api.Submit).Request
	same(t, "files", r.Files, job.Files{Stdout: "/home/100%%/logs/%j.out", Stderr: "./~/e"})
	same(t, "directory", r.WorkDir, "/home/100%")
	d.mustRun(t, "scontrol update JobId=10 StdOut=~/o", "")
	same(t, "updated", last(t, d, api.Update).Files.Stdout, "/home/100%%/o")
	d.mustRefuse(t, "sbatch --wrap true -o ~no-such-user/x", "cannot tell which home directory")
	contains(t, "a name", d.run(t, "sbatch --wrap true -o $JOB.out", "").stderr.String(), "warning: --output: no shell")
}

func TestOnlyAnExplicitOpenModeTruncates(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]job.Files{
		"sbatch":                      {},
		"sbatch --open-mode=truncate": {Truncate: true},
		"SBATCH_OPEN_MODE=t sbatch --open-mode=append": {Append: true},
	} {
		d.mustRun(t, line+" --wrap true", "")
		same(t, line, last(t, d, api.Submit).Request.Files, want)
	}
}

func TestHostFiles(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	for _, text := range []string{
		"n1\nn1\nn2\n", savedOnWindows("n1*2\nn2\n"), "n1\rn1\rn2", "N1.lab.org:2\nn2.lab.org",
		"n1 slots=2 max_slots=4 # two\nn2\tslots=1\n",
	} {
		writeFile(t, "hosts", text)
		d.mustRun(t, "sbatch --wrap true -m arbitrary -F hosts", "")
		shape := last(t, d, api.Submit).Request.Shape
		same(t, text, [][]string{shape.Nodes, shape.Layout.Hosts}, [][]string{{"n1", "n2"}, {"n1", "n1", "n2"}})
	}
	writeFile(t, "hosts", "n1\nn2 cpu=2\n")
	d.mustRefuse(t, "sbatch --wrap true -F hosts", `hosts, line 2: cannot read "n2 cpu=2"`)
	writeFile(t, "hosts", "# none\n")
	d.mustRefuse(t, "sbatch --wrap true -F hosts", "names no host")
	d.mustRefuse(t, "scancel --me -w ./hosts", "names no host")
	d.mustRun(t, "sbatch --wrap true -x ./hosts", "")
}

func TestNodesAreNamedInAnyCase(t *testing.T) {
	d := startDaemon(t)
	n1 := []string{"n1"}
	d.mustRun(t, "scancel -w N1", "")
	same(t, "scancel", last(t, d, api.Cancel).Filter.Nodes, n1)
	d.mustRun(t, "squeue -w N1.lab.org", "")
	same(t, "squeue", last(t, d, api.Jobs).Nodes, n1)
	d.mustRun(t, "sacct -N N1", "")
	same(t, "sacct", last(t, d, api.History).Nodes, n1)
	d.mustRun(t, "scontrol update NodeName=N1 State=RESUME", "")
	same(t, "update", last(t, d, api.UpdateNodes).Names, n1)
	d.mustRun(t, "scontrol update JobId=10 ExcNodeList=N1", "")
	same(t, "job", last(t, d, api.Update).Shape.Exclude, n1)
	d.mustRun(t, "scontrol update Reservation=course Nodes+=N1", "")
	same(t, "reservation", last(t, d, api.Reserve).Reservation.Nodes, n1)
	same(t, "sinfo", d.run(t, "sinfo -h -n N1 -o %N", "").stdout.String(), "n1\n")
	contains(t, "show", d.run(t, "scontrol show node N1", "").stdout.String(), "NodeName=n1")
}

func TestMultiProgFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	want := [][]string{{"echo", "a#1", "b"}, {"rest"}}
	for _, text := range []string{
		"# C:\\\n0 echo a#1 b\n1 rest\n", savedOnWindows("0 echo a#1 b # remark \\\n1 rest\n"),
		"* rest\n0 echo a#1 \\ \n b\n",
	} {
		writeFile(t, "tasks", text)
		m, err := readMultiProg("tasks", nil)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		commands, unused, err := m.deal(2)
		same(t, text, []any{commands, len(unused), err}, []any{want, 0, nil})
	}
	d := startDaemon(t)
	for text, want := range map[string]string{
		"0-2 a\n\n2 b\n": "tasks, line 3: rank 2 already has a command, on line 1",
		"# none\n":       "tasks has no command",
		"* a\n* b\n":     "line 2: * already has",
		"0, 1 a\n":       "no space in the list",
		"0 echo 'a\n":    "line 1: a ' is not closed",
	} {
		writeFile(t, "tasks", text)
		d.mustRefuse(t, "srun --multi-prog tasks", want)
	}
}

func TestExportFiles(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	for text, warning := range map[string]string{
		"A=1\x00": "", "A=1\r\n": "", "\ufeffA=1\x00\n": "", savedOnWindows("A=1\x00"): "",
		"A=1\x00secret\x00": "sbatch: warning: --export-file: entry 2 is ignored, since it is not NAME=VALUE\n",
	} {
		writeFile(t, "env", text)
		same(t, text, d.run(t, "sbatch --wrap true --export-file=env", "").stderr.String(), warning)
		same(t, text, last(t, d, api.Submit).Program.Env.Entries(), []string{"A=1", "TMPDIR=/tmp"})
	}
	writeFile(t, "env", "A=1\nB=2\n")
	d.mustRefuse(t, "sbatch --wrap true --export-file=env", "entries must end in NUL")
}

func TestNoCommandReplacesAnotherFile(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	writeFile(t, "in.txt", "data")
	writeFile(t, "job.sh", "#!/bin/sh\n")
	writeFile(t, "squeue", "notes")
	writeFile(t, "hosts", "n1\n")
	writeFile(t, "fit.py", "print(1)\n")
	for _, err := range []error{os.Symlink("in.txt", "alias"), os.WriteFile("prog", []byte("\x7fELF"), 0o755)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	d.reply(string(api.Script), "#!/bin/sh\ntrue\n")
	for line, want := range map[string]string{
		"sbatch -i in.txt -o in.txt --wrap cat":           `--output: "in.txt" is the input`,
		"sbatch -i in.txt -e alias --wrap cat":            `--error: "alias" is the input`,
		"sbatch -a 1-3 -i d.%a -o ./d.%a --wrap cat":      "is the input",
		"sbatch -o %x job.sh":                             "is the script itself",
		"srun -i in.txt -o in.txt cat":                    "is the input",
		"sbatch -o job.sh --wrap true":                    "is a program",
		"srun -o fit.py python3 fit.py":                   "is code that the command runs",
		"sbatch -F hosts -o hosts job.sh":                 "is the host file",
		"srun -w ./hosts -e hosts true":                   "is the host file",
		"srun -o ./prog data":                             "is a program",
		"scontrol update JobId=10 StdIn=/x/a StdOut=/x/a": "is the input",
		"scontrol write batch_script 7 in.txt":            "is not a script",
	} {
		d.mustRefuse(t, line, want)
	}
	d.mustRun(t, "sbatch -i none -o /dev/null -e in.txt job.sh", "")
	d.mustRun(t, "scontrol write batch_script 7 job.sh", "")
	if err := Link(".", "/usr/bin/skerry", true); err == nil || !strings.Contains(err.Error(), "is not a command") {
		t.Errorf("a link in place of notes: %v", err)
	}
}

func TestAnElementMeansItselfByItsOwnID(t *testing.T) {
	d := startDaemon(t)
	const inside = "SLURM_JOB_ID=8 SLURM_ARRAY_JOB_ID=8 SLURM_ARRAY_TASK_ID=4 "
	for line, want := range map[string]string{
		inside + "scontrol requeue 8,7":     "8_4,7",
		inside + "scontrol requeuehold 8_*": "8",
		"scontrol requeue 8":                "8",
		"SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=8 SLURM_ARRAY_TASK_ID=1 scontrol hold 8": "8",
	} {
		d.mustRun(t, line, "")
		same(t, line, last(t, d, api.Control).Filter.Refs, refs(t, want))
	}
	d.mustRun(t, inside+"scancel -s USR1 8.0", "")
	same(t, "signal", last(t, d, api.Cancel).Filter.Refs, refs(t, "8_4.0"))
	contains(t, "cancel", d.run(t, inside+"scancel 8", "").stderr.String(), "8_* names them all")
	same(t, "cancel", last(t, d, api.Cancel).Filter.Refs, refs(t, "8_4"))
	d.mustRun(t, inside+"scontrol update JobId=8 Comment=x", "")
	same(t, "update", last(t, d, api.Update).Filter.Refs, refs(t, "8_4"))
	d.mustRun(t, inside+"scontrol update JobId=8 ArrayTaskThrottle=1", "")
	same(t, "throttle", last(t, d, api.Update).Filter.Refs, refs(t, "8"))
}

func TestAProgramsArgumentsStayOutOfItsName(t *testing.T) {
	name, err := programName("srun", "./prog --password=a/b", t.TempDir())
	same(t, "name", []any{name, err}, []any{"prog", nil})
}

func TestPingNeedsALeaderThatAnswers(t *testing.T) {
	d := startDaemon(t)
	d.reply(string(api.Jobs), api.Errorf(api.Unreachable, "no leader"))
	o := d.run(t, "scontrol ping", "")
	same(t, "ping", []any{o.status, o.stdout.String()}, []any{1, "Slurmctld(primary) at localhost is DOWN\n"})
}

func TestTimesPastTheCalendarAreRefused(t *testing.T) {
	west := noon.In(time.FixedZone("west", -8*3600))
	if _, err := ParseTime("9999-12-31T23:00", west, false); err == nil || !strings.Contains(err.Error(), "9999") {
		t.Errorf("a time in the year 10000 of UTC gave %v", err)
	}
	if _, err := ParseTime("9999-12-31", west, true); err != nil {
		t.Error(err)
	}
}
