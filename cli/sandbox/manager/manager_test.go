package manager

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/job"
)

func TestTheNodesNamesComeBeforeTheMachines(t *testing.T) {
	got := string(hostsWith([]string{"n1", "n2", "localhost"}, []byte("10.0.0.1 n1\n")))
	if want := "127.0.2.1 n1\n127.0.2.2 n2\n10.0.0.1 n1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProcessIsKnownByItsCommandLine(t *testing.T) {
	type answer struct {
		role role
		node string
	}
	for commandLine, want := range map[string]answer{
		"skerry sandbox --stage manager":             {managerRole, ""},
		"skerry sandbox --stage serve -- n2":         {daemonRole, "n2"},
		"skerry sandbox --stage serve-crashed -- n2": {daemonRole, "n2"},
		"skerry-supervisor /dir cluster n3":          {supervisorRole, "n3"},
		"srun hostname":                              {commandRole, ""},
		"skerry sandbox stop dir":                    {noRole, ""},
		"skerry sandbox --stage program -- make":     {noRole, ""},
	} {
		if r, node := roleOf(strings.Fields(commandLine)); (answer{r, node}) != want {
			t.Errorf("%s: got %v on %q, want %v", commandLine, r, node, want)
		}
	}
}

func TestASignalNeverReachesALaterProcessWithThePid(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	child, _ := inspect(cmd.Process.Pid)
	if !slices.Contains(descendants(os.Getpid()), child) {
		t.Errorf("%v is not beneath this process", child)
	}
	earlier := child
	earlier.Started--
	earlier.signal(syscall.SIGKILL)
	child.signal(syscall.SIGTERM)
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("it ended with %v", err)
	}
}

func TestAnEarlyLimitLeavesTimeAfterTheWarning(t *testing.T) {
	const s = time.Second
	for _, c := range []struct{ elapsed, before, grace, limit, want time.Duration }{
		{elapsed: 5 * s, grace: s, want: 5 * s},
		{grace: s, want: s},
		{elapsed: 5 * s, before: 60 * s, grace: s, want: 6 * s},
		{before: 60 * s, grace: 10 * s, want: 11 * s},
		{elapsed: 5 * s, before: 3 * s, grace: 10 * s, want: 8 * s},
		{elapsed: 55 * s, before: 30 * s, grace: 10 * s, limit: 60 * s, want: 60 * s},
	} {
		j := &job.Job{Started: time.Unix(1000, 0), TimeLimit: c.limit}
		if c.before > 0 {
			j.Request.Warning = &job.Warning{Before: c.before}
		}
		if got := earlyLimit(j, j.Started.Add(c.elapsed), c.grace); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAJobThatOutlastsAKillForMemoryLosesItsStepsAndThenItsScript(t *testing.T) {
	began := time.Unix(1000, 0)
	running := func(id job.StepID) *job.Step {
		return &job.Step{ID: id, State: job.Running, Allocs: []job.StepAlloc{{Node: "n1"}}}
	}
	j := &job.Job{State: job.Running, Steps: []*job.Step{running(job.BatchStep), running(job.ExternStep), running(0)}}
	run := &endingRun{event: OutOfMemory, grace: 2 * time.Second, stageBegan: began}
	var got []string
	for second := range 5 {
		for _, a := range run.nextActions(j, began.Add(time.Duration(second)*time.Second)) {
			got = append(got, fmt.Sprint(second, " ", a.Verb, " ", a.Step))
		}
	}
	if want := []string{"2 kill_step 0", "4 kill_step batch", "4 kill_step 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
