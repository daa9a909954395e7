package launch

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/contract"
)

const idleLoop = "while :; do sleep 0.02; done\n"

func cancel() contract.RunControl {
	return contract.RunControl{Stop: &job.Cause{Kind: job.ByCancel, By: "ada"}}
}

func TestCancelSendsTermAndSaysWhy(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	// The script dies at once, and its child still gets the time to tidy up.
	const child = `trap "sleep 0.1; touch saved; exit" TERM; echo $$ >ready; ` + idleLoop
	j := n.start(n.job(), `bash -c '`+child+`' 2>/dev/null & wait`)
	n.pid("ready")
	n.SetControl(j.Run(), cancel())
	step := n.stepEnd(j, job.BatchStep)
	run := n.end(j)
	equal(t, "the exit", step.Exit, job.Exit{Signal: 15})
	equal(t, "the step's cause", kind(step.Cause), job.ByCancel)
	equal(t, "the run's cause", kind(run.Cause), job.ByCancel)
	equal(t, "whether the child tidied up", n.exists("saved"), true)
	want := `^slurmstepd: error: \*\*\* JOB 1 ON n1 CANCELLED AT \d{4}-\d\d-\d\dT[\d:]{8} \*\*\*\n` +
		`skerry: Job 1 was cancelled by ada\.$`
	if !regexp.MustCompile(want).MatchString(n.read("out")) {
		t.Errorf("the output is %q", n.read("out"))
	}
}

func TestRunThatIsAlreadyStoppedRunsNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.job()
	n.startProgram(j, cancel(), program("touch ran"))
	equal(t, "the cause", kind(n.end(j).Cause), job.ByCancel)
	equal(t, "whether it ran", n.exists("ran"), false)
}

func TestTimeLimitWarnsThenTermsThenKills(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.host.KillWait = time.Second
	j := n.job()
	j.Request.Warning = &job.Warning{Signal: int(unix.SIGUSR1), Before: 30 * time.Minute, Batch: true}
	n.start(j, `trap 'echo USR1 >>got' USR1; trap 'echo TERM >>got' TERM; echo $$ >ready; `+idleLoop)
	n.pid("ready")
	n.SetControl(j.Run(), contract.RunControl{TimeLimit: 30 * time.Minute})
	n.until("it is warned", func() bool { return n.read("got") == "USR1" })
	n.SetControl(j.Run(), contract.RunControl{TimeLimit: time.Second / 2})
	stopping := n.event(j, "Stopping", func(e contract.Event) bool { return e.Stopping != nil }).Stopping
	equal(t, "the cause", *stopping, job.Cause{Kind: job.ByTimeLimit, Node: testNode, Time: time.Second / 2})
	equal(t, "the exit", n.stepEnd(j, job.BatchStep).Exit, job.Exit{Signal: 9})
	equal(t, "the signals", n.read("got"), "USR1\nTERM")
	n.contains("out", "DUE TO TIME LIMIT ***", "raise --time")
}

func TestTimeBeforeTheStartCounts(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.job()
	n.StartRun(j, n.host, contract.RunControl{TimeLimit: time.Hour}, time.Hour-50*time.Millisecond)
	if run := n.end(j); kind(run.Cause) != job.ByTimeLimit || run.Elapsed < time.Hour {
		t.Errorf("it ended by %+v after %v", run.Cause, run.Elapsed)
	}
}

func TestGracePeriodStartsWithTheWarning(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	preempt := func(trap string, grace time.Duration) job.Exit {
		j := n.job()
		j.Request.Warning = &job.Warning{Signal: int(unix.SIGUSR2), Batch: true}
		n.start(j, "trap '"+trap+"' USR2; echo $$ >ready; "+idleLoop)
		n.pid("ready")
		n.SetControl(j.Run(), contract.RunControl{Stop: &job.Cause{Kind: job.ByPreemption, Job: 7}, Grace: grace})
		exit := n.stepEnd(j, job.BatchStep).Exit
		equal(t, "the cause", kind(n.end(j).Cause), job.ByPreemption)
		must(t, os.Remove(n.dir+"/ready"))
		return exit
	}
	equal(t, "the exit of a job that leaves in time", preempt("exit 5", time.Hour), job.Exit{Code: 5})
	equal(t, "the exit of one that stays", preempt(":", 100*time.Millisecond), job.Exit{Signal: 15})
	n.contains("out", "DUE TO PREEMPTION", "job 7")
}

func TestCPUTimeCountsDaemonisedChildren(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.job()
	j.Request.CPUTime = 1500 * time.Millisecond
	step, run := n.run(j, `cp /bin/dash ./a-simulation-of-note
(setsid ./a-simulation-of-note -c 'while :; do :; done' &); sleep 600`)
	equal(t, "the cause", kind(run.Cause), job.ByCPUTime)
	equal(t, "the busiest program", step.Busiest, "a-simulation-of-note")
	if run.Usage.CPU() < j.Request.CPUTime || len(run.Samples) == 0 || run.Usage.PeakVirtual == 0 {
		t.Errorf("it used %+v, with the samples %v", run.Usage, run.Samples)
	}
}

func TestSuspensionStopsTheJobAndItsClock(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	began := time.Now()
	j := n.start(n.job(), "until [[ -e go ]]; do echo $$ >ready; sleep 0.02; done; touch done")
	n.pid("ready")
	n.SetControl(j.Run(), contract.RunControl{Suspended: true})
	n.sync()
	n.touch("go")
	const pause = 300 * time.Millisecond
	time.Sleep(pause) // Nothing should happen, so there is nothing to wait for.
	equal(t, "whether it went on", n.exists("done"), false)
	n.SetControl(j.Run(), contract.RunControl{})
	if elapsed := n.end(j).Elapsed; elapsed > time.Since(began)-pause || !n.exists("done") {
		t.Errorf("it ran for %v of %v", elapsed, time.Since(began))
	}

	j = n.start(n.job(), "echo $$ >second; exec sleep 600")
	n.pid("second")
	n.SetControl(j.Run(), contract.RunControl{Suspended: true})
	n.SetControl(j.Run(), cancel())
	equal(t, "the exit of a job cancelled while suspended", n.stepEnd(j, job.BatchStep).Exit, job.Exit{Signal: 15})
}

func TestSignalsReachWhomTheyName(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	listen := func(who string) string {
		return "for s in USR1 USR2 HUP; do trap \"echo $s >>" + who + ".got\" $s; done; " +
			"echo $$ >" + who + "; " + idleLoop
	}
	must(t, os.WriteFile(n.dir+"/child.sh", []byte(listen("child")), 0o644))
	j := n.start(n.job(), "bash child.sh &\n"+listen("script"))
	n.startStep(j, srunStep(j, 0, 1), listen("task"))
	n.pid("child")
	n.pid("script")
	n.pid("task")
	for _, c := range []struct {
		signal contract.Signal
		want   string
	}{
		{contract.Signal{Number: int(unix.SIGUSR1), Steps: true}, "//USR1"},
		{contract.Signal{Number: int(unix.SIGUSR2), Script: true}, "USR2//USR1"},
		{contract.Signal{Number: int(unix.SIGHUP), Script: true, Steps: true}, "USR2 HUP/HUP/USR1 HUP"},
		{contract.Signal{Number: int(unix.SIGUSR2), Step: new(job.StepID(0))}, "USR2 HUP/HUP/USR1 HUP USR2"},
	} {
		n.Signal(j.Run(), c.signal)
		n.until("the signals are "+c.want, func() bool {
			got := n.read("script.got") + "/" + n.read("child.got") + "/" + n.read("task.got")
			return strings.ReplaceAll(got, "\n", " ") == c.want
		})
	}
}

func TestRepeatedSignalIsDropped(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.start(n.job(), `trap 'echo USR1 >>got' USR1; trap 'echo USR2 >>got; exit' USR2; echo $$ >ready; `+idleLoop)
	n.pid("ready")
	first := contract.Signal{Number: int(unix.SIGUSR1), Script: true, Serial: 1}
	n.Signal(j.Run(), first)
	n.until("it has the first", func() bool { return n.read("got") == "USR1" })
	n.Signal(j.Run(), first)
	must(t, n.Close())
	n.open()
	n.Signal(j.Run(), first)
	n.Signal(j.Run(), contract.Signal{Number: int(unix.SIGUSR2), Script: true, Serial: 2})
	n.end(j)
	equal(t, "the signals", n.read("got"), "USR1\nUSR2")
}

func TestScriptThatDiesJustBeforeTheSupervisorsTermIsLostWithTheNode(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	// This comes first, since a job that is given to a supervisor as it exits is lost too.
	step, _ := n.run(n.job(), "kill -TERM $$")
	equal(t, "the cause of a TERM to the script alone", step.Cause, nil)

	j := n.start(n.job(), "echo $PPID >supervisor; echo $$ >ready; exec sleep 600")
	script := n.pid("ready")
	must(t, unix.Kill(script, unix.SIGTERM))
	n.until("the supervisor has reaped it", func() bool { return unix.Kill(script, 0) != nil })
	must(t, unix.Kill(n.pid("supervisor"), unix.SIGTERM))
	equal(t, "the step's cause", kind(n.stepEnd(j, job.BatchStep).Cause), job.ByNodeLoss)
	equal(t, "the run's cause", kind(n.end(j).Cause), job.ByNodeLoss)
}

func TestAdoptedLoginEndsWithTheJob(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	login := exec.Command("sleep", "600")
	must(t, login.Start())
	defer func() { _ = login.Process.Kill() }()
	j := n.start(n.job(), "until [[ -e go ]]; do sleep 0.02; done")
	must(t, n.Adopt(context.Background(), j.Run(), login.Process.Pid))
	live, err := n.Live(context.Background(), j.Run())
	must(t, err)
	if live.Steps[job.ExternStep].PeakVirtual == 0 {
		t.Errorf("the login is not among %+v", live)
	}
	n.touch("go")
	equal(t, "the login's end", login.Wait().Error(), "signal: terminated")
	extern := n.stepEnd(j, job.ExternStep)
	equal(t, "the extern step's exit", extern.Exit, job.Exit{})
	equal(t, "its cause", extern.Cause, nil)
	n.end(j)
	if err := n.Adopt(context.Background(), j.Run(), login.Process.Pid); err == nil {
		t.Error("a job that has ended adopted a process")
	}
}

func TestAStepShorterThanASampleHasVirtualMemory(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	if step, _ := n.run(n.job(), `sleep 0.8`); step.Usage.PeakVirtual == 0 {
		t.Errorf("it used %+v", step.Usage)
	}
}
