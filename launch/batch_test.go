package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/identity"
	"skerry/launch/protocol"
)

func TestScriptRunsAsItsUserWithItsSettings(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.job()
	j.Request.Files = job.Files{Stdout: "logs/deep/%x-%j.out", Stderr: "err"}
	p := program(`#!/bin/bash -u
echo "uid $(id -u) in $PWD with $1, umask $(umask), files $(ulimit -n), stack $(ulimit -s)"
echo "groups $(id -G)"
echo "scratch [$(ls -A "$SLURM_TMPDIR")] $(stat -c %u:%a "$SLURM_TMPDIR")"
echo "descriptors" $(ls /proc/self/fd)
[[ $(ulimit -l) == $(ulimit -H -l) ]] && echo "memlock at its ceiling"
grep -E '^Sig(Blk|Ign)' /proc/self/status
env >env
echo complaint >&2
exit 3`, "two words")
	p.Umask = 0o027
	p.Rlimits = []job.Rlimit{
		{Resource: unix.RLIMIT_NOFILE, Soft: 123},
		{Resource: unix.RLIMIT_STACK, Soft: 4 << 20},
		{Resource: unix.RLIMIT_MEMLOCK, Soft: 4096},
	}
	p.Env = job.JoinEnviron([]string{
		"COLOUR=red", "BASH_FUNC_module%%=() { :; }", "SLURM_TIME_FORMAT=relative", "SLURM_JOB_ID=99",
		"SLURM_STEP_ID=4", "SLURM_NTASKS=9", "SLURM_ARRAY_TASK_ID=2", "PMI_PORT=x", "PMIX_SERVER_URI41=x",
	})
	p.LoginEnv = true
	n.startProgram(j, contract.RunControl{}, p)
	step := n.stepEnd(j, job.BatchStep)
	run := n.end(j)

	equal(t, "the exit", step.Exit, job.Exit{Code: 3})
	equal(t, "the step's cause", step.Cause, nil)
	equal(t, "the run's cause", run.Cause, nil)
	const out = "logs/deep/test-1.out"
	n.contains(out, fmt.Sprintf("uid %d in %s with two words, umask 0027, files 123, stack 4096", n.user.UID, n.dir),
		fmt.Sprintf("scratch [] %d:700", n.user.UID), "descriptors 0 1 2 3\n", "memlock at its ceiling",
		"SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000")
	if identity.Privileged() {
		n.contains(out, "groups 65534 4242\n")
	}
	equal(t, "the error file", n.read("err"), "complaint")
	for name, mode := range map[string]uint32{out: 0o640, "logs": 0o750} {
		var stat unix.Stat_t
		must(t, unix.Stat(n.dir+"/"+name, &stat))
		equal(t, name+"'s owner and mode", [2]uint32{stat.Uid, stat.Mode & 0o777}, [2]uint32{n.user.UID, mode})
	}
	n.contains("env", "COLOUR=red", "BASH_FUNC_module%%", "SLURM_TIME_FORMAT=", "SLURM_JOB_ID=1\n",
		"USER=tester", "SLURM_PROCID=0", "SLURMD_NODENAME=n1")
	for _, stale := range []string{"SLURM_STEP_ID", "SLURM_NTASKS", "SLURM_ARRAY", "PMI", "=99\n"} {
		if strings.Contains(n.read("env"), stale) {
			t.Errorf("the script inherited %q", stale)
		}
	}
	equal(t, "what is left of scratch", len(n.scratch()), 0)
}

func TestOutputIsEmptiedUnlessAppendedTo(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.run(n.job(), "echo a long first line")
	n.run(n.job(), "echo two")
	j := n.job()
	j.Request.Files.Append = true
	step, _ := n.run(j, "echo three >&2; kill -KILL $$")
	equal(t, "the output", n.read("out"),
		"two\nthree\nskerry: The batch script of job 3 was killed by signal 9 (SIGKILL, killed).")
	equal(t, "the exit", step.Exit, job.Exit{Signal: 9})
	equal(t, "the cause of a KILL that was not for memory", step.Cause, nil)
}

func TestNoProcessOutlivesItsJob(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	bystander := n.start(n.job(), "echo $$ >bystander; exec sleep 600")
	n.run(n.job(), `
(env -i setsid /bin/sh -c 'trap "" TERM; echo $$ >daemon; exec /bin/sleep 600' &)
hop() { echo >>hops; hop & }; hop
until [[ -s daemon ]]; do sleep 0.01; done`)
	equal(t, "whether the daemonised child lives", alive(n.pid("daemon")), false)
	equal(t, "whether another job lives", alive(n.pid("bystander")), true)
	n.Forget(bystander.Run())
	n.until("the forgotten job is dead", func() bool { return !alive(n.pid("bystander")) })
	n.sync()
	equal(t, "the events of a forgotten job", len(n.Events()), 0)
}

func TestLaunchFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.touch("file")
	for _, c := range []struct {
		change       func(*job.Request)
		script, want string
		code         int
		path         string
	}{
		{
			func(r *job.Request) { r.WorkDir += "/missing" }, "",
			"working directory " + n.dir + "/missing is unusable", 1, n.dir + "/missing",
		},
		{
			func(r *job.Request) { r.Files.Stdout = "file/out" }, "",
			"output file " + n.dir + "/file/out is unusable", 1, n.dir + "/file/out",
		},
		{func(r *job.Request) { r.Files.Stdin = "absent" }, "", "choose another with --input", 1, n.dir + "/absent"},
		{
			func(r *job.Request) { r.Files.Stdout = "/proc/self/fd/2" }, "",
			"output file /proc/self/fd/2 is unusable", 1, "/proc/self/fd/2",
		},
		{func(*job.Request) {}, "#!/no/python\n", `interpreter "/no/python" was not found`, 2, "/no/python"},
	} {
		j := n.job()
		j.Request.Files.Stderr = n.dir + "/err"
		c.change(&j.Request)
		n.startProgram(j, contract.RunControl{}, program(c.script))
		step := n.stepEnd(j, job.BatchStep)
		explained := kind(step.Cause) == job.ByBadLaunch && strings.Contains(step.Cause.Detail, c.want)
		if !explained || step.Exit.Code != c.code {
			t.Errorf("got %+v and %+v, want %q and %d", step.Cause, step.Exit, c.want, c.code)
		}
		equal(t, "the reason to drain", n.end(j).Drain, "")
		equal(t, "the path that another node might have", n.end(j).Cause.Path, c.path)
		n.contains("err", c.want)
	}

	j := n.job()
	j.Request.WorkDir += "/missing"
	s := srunStep(n.allocate(j), 0, 1)
	s.Options.WorkDir = n.dir
	s.Options.Files.Stdout = j.Request.WorkDir + "/logs/%t"
	n.startStep(j, s, "true")
	equal(t, "the path of a step's failure", n.stepEnd(j, 0).Cause.Path, j.Request.WorkDir+"/logs/0")
	equal(t, "whether the working directory was made", n.exists("missing"), false)
}

func TestRootLendsTheUserNothing(t *testing.T) {
	testneed.Root(t)
	t.Parallel()
	n := newNode(t)
	must(t, os.Mkdir(n.dir+"/private", 0o700))
	must(t, os.WriteFile(n.dir+"/private/secret", []byte("kept"), 0o666))
	must(t, os.Symlink("private/secret", n.dir+"/link"))
	j := n.job()
	j.Request.Files.Stdout = "link"
	step, _ := n.run(j, "echo overwritten")
	equal(t, "the cause", kind(step.Cause), job.ByBadLaunch)
	if _, err := OpenAs(n.user, n.dir+"/link"); !os.IsPermission(err) {
		t.Errorf("OpenAs through the link gave %v", err)
	}

	n.run(n.job(), `ln -s "$PWD/private" "$SLURM_TMPDIR/link"`)
	must(t, os.Chmod(n.host.ScratchDir, 0o777|os.ModeSticky))
	step, _ = n.run(n.job(), `rmdir "$SLURM_TMPDIR" && ln -s "$PWD/private" "$SLURM_TMPDIR"`)
	equal(t, "the exit of the job that swapped its scratch for a link", step.Exit, job.Exit{})
	equal(t, "the secret", n.read("private/secret"), "kept")

	must(t, os.WriteFile(n.dir+"/shared", []byte("for the group"), 0o640))
	must(t, os.Chown(n.dir+"/shared", 0, 4242))
	f, err := OpenAs(n.user, n.dir+"/shared")
	must(t, err)
	must(t, f.Close())
}

func TestScratchIsRemovedWhateverItsModes(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	step, _ := n.run(n.job(), `cd "$SLURM_TMPDIR" && mkdir -p a/b && touch a/b/c && chmod 500 a/b && chmod 0 a &&
		for _ in 1 2 3; do deep=$(printf 'd/%.0s' {1..200}); mkdir -p $deep && cd $deep || exit; done && touch leaf`)
	equal(t, "the exit", step.Exit, job.Exit{})
	equal(t, "what is left", len(n.scratch()), 0)
}

func TestHungOutputStallsOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	must(t, unix.Mkfifo(n.dir+"/fifo", 0o666)) // Opening it blocks until someone reads.
	must(t, os.Chmod(n.dir+"/fifo", 0o666))
	hung := n.job()
	hung.Request.Files.Stdout = "fifo"
	n.start(hung, "touch ran")
	n.run(n.job(), "echo fine")
	equal(t, "the other job's output", n.read("out"), "fine")
	n.SetControl(hung.Run(), contract.RunControl{Stop: &job.Cause{Kind: job.ByCancel}})
	equal(t, "the cause", kind(n.end(hung).Cause), job.ByCancel)
	equal(t, "whether it ran", n.exists("ran"), false)
}

func TestPrologAndEpilog(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.host.Prolog = n.dir + "/hook"
	n.host.Epilog = n.host.Prolog
	must(t, os.WriteFile(n.host.Prolog, []byte(`#!/bin/sh
cd "$SLURM_JOB_WORK_DIR"
echo "$SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID $(id -u) [$COLOUR]" >>order; chmod 666 order
case $SLURM_SCRIPT_CONTEXT$SLURM_JOB_ID in
prolog_slurmd2 | epilog_slurmd3) echo "the GPU is on fire"; exit 4
esac`), 0o755))
	j := n.job()
	p := program("#!/bin/sh\necho script >>order")
	p.Env += "\x00COLOUR=red"
	n.startProgram(j, contract.RunControl{}, p)
	equal(t, "the reason to drain", n.end(j).Drain, "")
	equal(t, "the order", n.read("order"),
		fmt.Sprintf("prolog_slurmd 1 %d []\nscript\nepilog_slurmd 1 %[1]d []", os.Getuid()))

	run := n.end(n.start(n.job(), "touch ran"))
	equal(t, "the cause", kind(run.Cause), job.ByNodeFault)
	equal(t, "the reason to drain", run.Drain, "the prolog "+n.host.Prolog+" exited with 4: the GPU is on fire")
	equal(t, "whether the script ran", n.exists("ran"), false)

	_, run = n.run(n.job(), "true")
	equal(t, "the cause", run.Cause, nil)
	equal(t, "the reason to drain", run.Drain, "the epilog "+n.host.Epilog+" exited with 4: the GPU is on fire")
}

func TestOnlyAJobsOwnAbandonedSegmentsAreSwept(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.withHog()
	must(t, os.Link(n.dir+"/hog", n.dir+"/mapper"))
	names := map[string]string{}
	for what, prefix := range map[string]string{
		"abandoned": "sm_segment.a", "in use": "sm_segment.b", "staged": "dataset",
		"older": "sm_segment.c", "foreign": "sm_segment.d", "executable": "sm_segment.e",
	} {
		names[what] = fmt.Sprintf("/dev/shm/%s.%s.0", prefix, n.config.Cluster)
		t.Cleanup(func() { _ = os.Remove(names[what]) })
	}
	stage := func(name string) {
		must(t, os.WriteFile(name, nil, 0o600))
		must(t, os.Chown(name, int(n.user.UID), -1))
	}
	stage(names["older"])
	mapped := []string{names["abandoned"], names["in use"], names["staged"], names["older"], names["executable"]}
	j := n.start(n.job(), "exec ./mapper "+strings.Join(mapped, " ")+" >mapping")
	n.pid("mapping")
	stage(names["foreign"])
	must(t, os.Chmod(names["executable"], 0o700))
	n.start(n.job(), "exec ./mapper "+names["in use"]+" >holder")
	n.pid("holder")
	n.SetControl(j.Run(), cancel())
	n.end(j)
	for what, name := range names {
		_, err := os.Stat(name)
		equal(t, "whether the "+what+" file is kept", err == nil, what != "abandoned")
	}
}

// BenchmarkJobs runs trivial batch jobs, so many at a time, with cgroups and syncs.
func BenchmarkJobs(b *testing.B) {
	for _, width := range []int{1, 8, 32} {
		b.Run(fmt.Sprint(width, "-at-once"), func(b *testing.B) {
			n := newNode(b)
			p := program("#!/bin/sh\ntrue")
			started := 0
			start := func() {
				started++
				if started <= b.N {
					j := n.job()
					j.Request.Files.Stdout = os.DevNull
					j.Allocation[0].CPUs = []int{started % len(n.host.Hardware.CPUs)}
					n.startProgram(j, contract.RunControl{TimeLimit: time.Hour}, p)
				}
			}
			b.ResetTimer()
			for range width {
				start()
			}
			for ended := 0; ended < b.N; {
				if e := <-n.Events(); e.Ended != nil {
					equal(b, "the cause", e.Ended.Cause, nil)
					n.Forget(e.Run)
					ended++
					start()
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}

func TestTempDirInAnotherRunsScratchMovesToTheJobsOwn(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start(n.job(), `echo "$SLURM_TMPDIR" >parent; echo $$ >ready; exec sleep 600`)
	n.pid("ready")
	parent := strings.TrimSpace(n.read("parent"))
	elsewhere := n.dir + "/" + protocol.NodePrefix(n.config.Cluster, "n2") + ".7.ABCDEFGH"
	for dir, rest := range map[string]string{parent: "", parent + "/a/b": "/a/b", elsewhere + "/tmp/": "/tmp"} {
		j := n.job()
		p := program(`test -d "$TMPDIR" && echo "[${TMPDIR#"$SLURM_TMPDIR"}]"`)
		p.Env = p.Env.With("TMPDIR", dir)
		n.startProgram(j, contract.RunControl{}, p)
		n.end(j)
		equal(t, "what follows the job's scratch for "+dir, n.read("out"), "["+rest+"]")
	}
	for _, path := range []string{parent + "/a", elsewhere} {
		_, err := os.Stat(path)
		equal(t, "whether "+path+" is missing", os.IsNotExist(err), true)
	}
}

func TestATempDirThatNoShellExpandedIsNotMade(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for _, dir := range []string{"~/tmp", "$SCRATCH/tmp"} {
		j := n.job()
		p := program(`echo "[$TMPDIR]"; ls -d '~' '$SCRATCH' 2>/dev/null`)
		p.Env = p.Env.With("TMPDIR", dir)
		n.startProgram(j, contract.RunControl{}, p)
		n.end(j)
		warning, rest, _ := strings.Cut(n.read("out"), "\n")
		equal(t, "whether the warning says why", strings.Contains(warning, "no shell has expanded its ~ or $"), true)
		equal(t, "what the job finds for "+dir, rest, "[/tmp]")
	}
}
