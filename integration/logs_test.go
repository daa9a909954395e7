package integration

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func testLogs(t *testing.T, h, root *lab.Host) {
	// Each host has a /var/tmp of its own.
	id := h.Submit(`-H -w n2 -o /var/tmp/out -e /var/tmp/err --wrap 'echo one; echo bad >&2; gate logged; echo two'`)
	h.Refuses("skerry logs "+id, "has not run")
	next := followLog(t, h, id, func() { h.Must("scontrol release " + id) })
	h.Prints("test ! -e /var/tmp/out; skerry logs "+id, "one")
	h.Must("touch logged")
	next("two\n", true)
	h.Prints("skerry logs -e "+id, "bad")
	root.Prints("skerry logs -f "+id, "one\ntwo")
	h.As(4999).Refuses("skerry logs "+id, "denied")

	// The file is opened as its job's owner, whoever asks.
	id = h.Submit(`-W -o unreadable --wrap 'chmod 0 unreadable'`)
	root.Refuses("skerry logs "+id, "permission denied")

	id = h.Submit(`-D /nowhere --wrap true`)
	h.Refuses("skerry logs -f "+id, "could not start", "--chdir")
}

// followLog returns once `skerry logs -f` has printed "one".
// What it returns requires more output, and after the last a clean exit.
func followLog(t *testing.T, h *lab.Host, id string, begin func()) (next func(want string, last bool)) {
	cmd := h.Command("timeout", "90", "skerry", "logs", "-f", id)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	next = func(want string, last bool) {
		got := make([]byte, len(want))
		_, err := io.ReadFull(out, got)
		if last {
			rest, errRest := io.ReadAll(out)
			got = append(got, rest...)
			err = errors.Join(err, errRest, cmd.Wait())
		}
		if err != nil || string(got) != want {
			t.Fatalf("it printed %q, want %q: %v", got, want, err)
		}
	}
	begin()
	next("one\n", false)
	return next
}

func TestFollowingALogOutlastsAPrologARestartAndARequeue(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	// The prolog goes on once the follower has been started, and has had a moment to read the wrong file.
	c.Write("bin/prolog", fmt.Sprintf("#!/bin/sh\n%s %s; sleep 0.3\n", c.Path("bin/gate"), c.Path("work/following")))
	c.Configure(lab.Options{Nodes: fmt.Sprintf("prolog = %q", c.Path("bin/prolog"))})
	c.StartDaemon("n1")
	n1 := c.Host("n1")
	c.Write("work/out", "the output of an earlier job\n")
	id := n1.Submit(`-o out -e /dev/null --wrap 'test -e done && exec echo again; echo one; gate go; echo two; ` +
		`touch done; sleep 1000'`)
	next := followLog(t, n1, id, func() { n1.Must("touch following") })
	c.Signal("n1", syscall.SIGKILL)
	n1.Must("touch go; gate done")
	c.StartDaemon("n1")
	next("two\n", false)
	n1.Must("scontrol requeue " + id)
	next("again\n", true)
}
