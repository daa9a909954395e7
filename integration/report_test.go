package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"skerry/integration/lab"
	"skerry/internal/testneed"
	"skerry/job"
	"skerry/node/report"
	"skerry/topology"
)

func reportOf(t *testing.T, h *lab.Host, id string) (r report.Job) {
	t.Helper()
	if err := json.Unmarshal([]byte(h.In(t).Must("skerry show --json "+id)), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func withinATenth(t *testing.T, what string, got job.Bytes, megabytes int) {
	t.Helper()
	if want := job.Bytes(megabytes) * topology.MiB; got < want-want/10 || got > want+want/10 {
		t.Errorf("%s is %s, want %s within a tenth", what, got, want)
	}
}

// subtests runs each case at the same time as the others, as a user of its own.
func subtests(t *testing.T, on *lab.Host, cases map[string]func(*testing.T, *lab.Host)) {
	uid := 4000
	for name, run := range cases {
		uid++
		h := on.As(uid)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, h.In(t))
		})
	}
}

func TestPeakMemoryIsTrue(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if fs := (unix.Statfs_t{}); unix.Statfs(dir, &fs) != nil || fs.Type == unix.TMPFS_MAGIC {
		testneed.Lacks(t, "a TMPDIR on a disk, since a file in tmpfs is memory indeed")
	}
	n1 := lab.Start(t, lab.Options{Hosts: lab.Names(1)}).Host("n1")
	const write = "dd if=/dev/zero of=f bs=1M count=150 status=none; "
	const read = "truncate -s 150M f; dd if=f of=/dev/null bs=1M status=none; "
	for _, c := range []struct {
		name, options, script string
		megabytes             int
	}{
		{"of a short spike", "", fillMemory(200), 200},
		{"before page cache", "", fillMemory(80) + "; " + read, 80},
		{"with page cache up to the limit", "--mem=120M", read + fillMemory(80), 80},
		{"after a file was written and deleted", "", write + "rm f; " + fillMemory(80), 80},
		// Each fills its buffer before it writes, and holds it until the shell exits.
		{
			"of two processes",
			"",
			`exec 3< <(dd if=/dev/zero bs=50M) 4< <(dd if=/dev/zero bs=50M); read -d "" -u3; read -d "" -u4`,
			100,
		},
	} {
		id := n1.Must(fmt.Sprintf("rm -f %s/f; sbatch --parsable -W -D %[1]s %s <<'END'\n#!/bin/bash\n%s\nEND", dir,
			c.options, c.script))
		r := reportOf(t, n1, id)
		withinATenth(t, "the job's peak "+c.name, r.Usage.PeakMemory, c.megabytes)
		withinATenth(t, "the step's peak "+c.name, r.Steps[0].Usage.PeakMemory, c.megabytes)
	}
}

func TestReports(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 16, Top: `mail_command = "keep-mail"`})
	c.Write("bin/keep-mail", "#!/bin/sh\n{ cat; echo END OF MAIL; } >>"+c.Path("work/mail")+"\n")
	n1 := c.Host("n1")
	subtests(t, n1, map[string]func(*testing.T, *lab.Host){
		"a kill for memory":   testKillForMemoryIsReported,
		"each cause":          func(t *testing.T, h *lab.Host) { testEachCauseIsASentence(t, c, h) },
		"a killed worker":     testAKilledWorkerFailsItsJob,
		"a requeued job":      testAdviceCoversEveryRun,
		"a job with steps":    testShowGivesEveryStep,
		"an array":            testShowSumsUpAnArray,
		"a job that waits":    testWhyAJobWaits,
		"mail":                testMail,
		"mail about an array": testMailAboutAnArray,
		"logs":                func(t *testing.T, h *lab.Host) { testLogs(t, h, n1.In(t)) },
	})
}

// The kill of scenario A, which its user saw only as "signal 9".
func testKillForMemoryIsReported(t *testing.T, h *lab.Host) {
	id := h.Submit(`-N2 --mem=60M -o /dev/null -e %j.err --wrap 'srun -N1 -n1 -w n2 ` + fillMemory(100) + `'`)
	h.Reaches(id, "OUT_OF_MEMORY")
	r := reportOf(t, h, id)
	c := r.Cause
	isTheKill := c.Kind == "memory" && c.Node == "n2" && c.Step == "0" && c.Limit == 60*topology.MiB
	if !isTheKill || r.Steps[1].State != job.OutOfMemory {
		t.Errorf("the cause is %+v, and the steps %+v", c, r.Steps)
	}
	withinATenth(t, "the peak", r.Cause.Peak, 60)
	h.Says("skerry why "+id, r.Cause.Sentence, "Step 0 of job "+id+" ran out of memory on n2",
		"limit of 60M; raise --mem")
	h.Says("cat "+id+".err", r.Cause.Sentence)
	h.Says("skerry show "+id, r.Cause.Sentence, "Next time   --mem=120M")
	if log, err := os.Open("/dev/kmsg"); err == nil && log.Close() == nil && r.Cause.Process != "dd" {
		t.Errorf("the victim is %q", r.Cause.Process)
	}
}

func testAKilledWorkerFailsItsJob(t *testing.T, h *lab.Host) {
	worker := fillMemory(100) + " & wait"
	r := h.Run("sbatch --parsable -W --mem=40M --mail-type=FAIL --wrap '" + worker + "'")
	id := r.Stdout
	if r.Status != 1 {
		t.Errorf("sbatch --wait gives %s", r)
	}
	h.Prints("sacct -XnP -o State -j "+id, "OUT_OF_MEMORY")
	h.Reaches(h.Submit("-d afterok:"+id+" --wrap true"), "CANCELLED")
	h.Says("skerry why "+id, "ran out of memory", "raise --mem")
	h.Says("skerry show "+id, "OUT_OF_MEMORY", "ran out of memory", "Next time   --mem=80M")
	h.ComesToSay("grep '^Subject: .* Job "+id+" ' mail", "ended: OUT_OF_MEMORY")
	h.Refuses("srun --mem=40M sh -c '"+worker+"'", "ran out of memory")
}

func testAdviceCoversEveryRun(t *testing.T, h *lab.Host) {
	script := ` --mem=200M --wrap '[ "${SLURM_RESTART_COUNT:-0}" = 0 ] || exit 0; ` +
		fillMemory(100) + `; scontrol requeue $SLURM_JOB_ID; sleep 1000'`
	id := h.Submit("--mail-type=END" + script)
	array := h.Submit("-a 1-2" + script)
	h.Reaches(id, "COMPLETED")
	h.Reaches(array, "COMPLETED")
	advice := reportOf(t, h, id).Advice
	if advice == nil || advice.Memory < 110*topology.MiB {
		t.Fatalf("the advice is %+v", advice)
	}
	h.ComesToSay("sed -n '/Job "+id+" (wrap) ended/,/END OF MAIL/p' mail", advice.Options)
	h.Must("skerry show " + array + " | grep -E 'Next time +--mem=1[1-9]0M'")
	h.Must("seff " + id + " | grep -E 'Memory Utilized: (9|1[01])[0-9][.]'")
}

func testEachCauseIsASentence(t *testing.T, c *lab.Cluster, h *lab.Host) {
	cases := []struct{ args, state, phrase, id string }{
		{args: `--wrap 'echo up >&2; sleep 1000'`, state: "CANCELLED", phrase: "was cancelled by " + h.Must("id -u")},
		{args: `-H --wrap 'sleep 1000'`, state: "TIMEOUT", phrase: "reached its time limit of 0:01; raise --time"},
		{args: `--wrap 'kill -SEGV $$'`, state: "FAILED", phrase: "was killed by signal 11 (SIGSEGV"},
		{args: `--wrap no-such-program`, state: "FAILED", phrase: "a program is not found"},
		{args: `<<<'#!/no/such/shell'`, state: "FAILED", phrase: `"/no/such/shell" was not found`},
		{
			args:   `-o ../etc/not-yours --wrap true`,
			state:  "FAILED",
			phrase: "/etc/not-yours is unusable (permission denied)",
		},
		{args: `-D /no/such/dir --wrap true`, state: "FAILED", phrase: "working directory /no/such/dir is unusable"},
	}
	for i := range cases {
		cases[i].id = h.Submit(`-e "$PWD/%j.err" ` + cases[i].args)
	}
	limitTime(t, c, cases[1].id, time.Second)
	h.Becomes("cat "+cases[0].id+".err", "up")
	h.Must("scancel " + cases[0].id)
	for _, c := range cases {
		h.Reaches(c.id, c.state)
		sentence, _, _ := strings.Cut(h.Must("skerry why "+c.id), "\nThe error output of job "+c.id)
		if !strings.Contains(sentence, c.phrase) || strings.Contains(sentence, "\n") {
			t.Errorf("sbatch %s: want one line with %q, got: %s", c.args, c.phrase, sentence)
		}
		h.Says("cat "+c.id+".err", sentence)
	}
	h.Prints("sbatch -QW -o new/deep/out --wrap true; stat -c %u new new/deep/out | uniq", h.Must("id -u"))
	h.Refuses("skerry why", "name one job")
	h.Refuses("skerry show 4000000", "there is no job 4000000")
	h.Refuses("skerry why "+cases[0].id+".7", "has no step 7")
}

func testShowGivesEveryStep(t *testing.T, h *lab.Host) {
	id := h.Submit(`-N2 -n2 -c2 --mem=1G -t5 -o show.out --wrap 'srun -n4 -c1 true; srun NoSuchCommand
		srun -N1 -n1 sh -c "` + fillMemory(100) + `; gate shown"'`)
	lab.Eventually(t, func() error {
		r := reportOf(t, h, id)
		stepIsMeasured := len(r.Steps) >= 4 && r.Steps[3].Usage != nil && r.Steps[3].Usage.PeakVirtual != 0
		if !stepIsMeasured || len(r.Allocs[1].Samples) == 0 {
			return fmt.Errorf("the running job has no usage or samples: %+v", r)
		}
		return nil
	})
	h.Must("touch shown")
	h.Reaches(id, "COMPLETED")
	r := reportOf(t, h, id)
	var rows []string
	for _, s := range r.Steps {
		rows = append(rows, fmt.Sprint(s.ID, " ", s.Name, " ", s.Nodes, s.Tasks, s.CPUs, s.Memory, " ", s.State,
			" ", s.Exit))
		if s.Started.IsZero() || s.Ended.Before(s.Started) || s.Usage == nil {
			t.Errorf("step %s is %+v", s.ID, s)
		}
	}
	const want = "batch batch 1 1 2 1G COMPLETED 0:0; 0 true 2 4 4 2G COMPLETED 0:0; " +
		"1 NoSuchCommand 2 2 4 2G FAILED 2:0"
	if got := strings.Join(rows[:3], "; "); got != want {
		t.Errorf("the steps are\n%s, want\n%s", got, want)
	}
	withinATenth(t, "the last step's peak", r.Steps[3].Usage.PeakMemory, 100)
	if r.Efficiency.CPU <= 0 || r.Advice.Memory < r.Usage.PeakMemory || r.Advice.Memory > 2*r.Usage.PeakMemory {
		t.Errorf("its efficiency is %+v, and the advice %+v", r.Efficiency, r.Advice)
	}
	h.Must("sbatch --test-only " + r.Advice.Options + " --wrap true")
	h.Says("skerry show "+id, "/work/show.out", "sbatch --parsable -N2", "gate shown", "USERCPU", "MAXRSS", "MAXVM",
		r.Advice.Options)
	h.Says("skerry why "+id, "completed", `the program "NoSuchCommand" was not found`)
	h.Says("seff "+id, "State: COMPLETED (exit code 0)", "Memory Efficiency: ", "of 2.00 GB")
	text := h.As(4999).Must("skerry show " + id + "; skerry show --json " + id)
	if strings.Contains(text, "gate shown") {
		t.Errorf("another user reads the command line:\n%s", text)
	}
}

func testShowSumsUpAnArray(_ *testing.T, h *lab.Host) {
	id := h.Submit(`-a 1-7 -o /dev/null --wrap 'case $SLURM_ARRAY_TASK_ID in 2|3|7) exit 1; esac'`)
	h.ComesToSay("skerry show "+id, "7 elements", "4 COMPLETED: 1,4-6", "3 FAILED: 2-3,7", "--array=2-3,7")
	h.Says("skerry why "+id+"_3", "job "+id+"_3 exited with status 1")
}

func testWhyAJobWaits(_ *testing.T, h *lab.Host) {
	first := h.Submit("-H --wrap true")
	second := h.Submit("-d afterok:" + first + " --wrap true")
	h.Says("skerry why "+first, "is waiting (JobHeldUser)", "scontrol release "+first)
	h.Says("skerry why --json "+second, `"reason": "Dependency"`, "afterok:"+first)
	h.Says("skerry show "+second, "PENDING (Dependency)", "Needs       1 node")
}
