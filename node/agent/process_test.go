package agent

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"skerry/internal/testneed"
	"skerry/internal/wake"
	"skerry/job"
)

func TestTheKernelsEventsGiveAStrangersStatus(t *testing.T) {
	for script, want := range map[string]job.Exit{"exit 7": {Code: 7}, "kill -TERM $$": {Signal: 15}} {
		cmd := exec.Command("sh", "-c", "read -r _; (exit 3); "+script)
		input, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		events, errListen := listenForExit(cmd.Process.Pid)
		_ = input.Close() // The script goes on.
		_ = cmd.Wait()    // It fails on purpose.
		if errListen != nil {
			testneed.Lacks(t, "the kernel's process connector: "+errListen.Error())
		}
		defer events.Close()
		got := events.exit()
		for deadline := time.Now().Add(time.Minute); got == nil && time.Now().Before(deadline); got = events.exit() {
			time.Sleep(time.Millisecond)
		}
		if got == nil || *got != want {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
}

func TestAWatchedProcessesStatusIsLearned(t *testing.T) {
	testneed.Root(t)
	cmd := exec.Command("sh", "-c", "read -r _; exit 7")
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p, err := Identify("n1", cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	ctx := &watchedContext{Context: t.Context(), watching: make(chan struct{}, 1)}
	exits := make(chan *job.Exit)
	go func() { exits <- awaitExit(ctx, p) }()
	<-ctx.watching
	_ = input.Close() // The script goes on.
	_ = cmd.Wait()    // It fails on purpose.
	if got := <-exits; got == nil || got.Code != 7 {
		t.Errorf("got %+v", got)
	}
}

// watchedContext tells when awaitExit has begun to wait.
type watchedContext struct {
	context.Context
	watching chan struct{}
}

func (c *watchedContext) Done() <-chan struct{} {
	wake.Nudge(c.watching)
	return c.Context.Done()
}
