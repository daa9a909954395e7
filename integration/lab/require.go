package lab

// This file has the methods that run a script on a host and end the test if it does not do as it should.
// They must be called from the goroutine of the host's test; see Host.In.

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// Timeout bounds any one command or wait. It can be long, because it only ever ends a test that has failed.
const Timeout = 90 * time.Second

// Eventually doubles the pause between its tries, so that a short wait ends soon and a long one costs little.
const (
	firstPause   = 5 * time.Millisecond
	longestPause = 200 * time.Millisecond
)

// Eventually repeats try until it returns nil. After Timeout it fails the test with the last error.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	pause := firstPause
	for {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Timeout, err)
		}
		time.Sleep(pause)
		pause = min(2*pause, longestPause)
	}
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must requires a script to succeed, and returns its output.
func (h *Host) Must(script string) string {
	h.t.Helper()
	result := h.Run(script)
	if result.Status != 0 {
		h.t.Fatalf("%s$ %s\n%s", h.Name, script, result)
	}
	return result.Stdout
}

// Prints requires a script to succeed with exactly this output.
func (h *Host) Prints(script, want string) {
	h.t.Helper()
	if got := h.Must(script); got != want {
		h.t.Fatalf("%s$ %s\ngot:\n%s\nwant:\n%s", h.Name, script, got, want)
	}
}

// Says requires a script to succeed, with each phrase somewhere in its output.
func (h *Host) Says(script string, phrases ...string) {
	h.t.Helper()
	h.requirePhrases(script, h.Must(script), phrases)
}

// Refuses requires a script to exit with a failure, with each phrase somewhere in its error output.
// A script that is killed does not count.
func (h *Host) Refuses(script string, phrases ...string) {
	h.t.Helper()
	result := h.Run(script)
	if result.Status <= 0 {
		h.t.Fatalf("%s$ %s\nwant a refusal, got %s", h.Name, script, result)
	}
	h.requirePhrases(script, result.Stderr, phrases)
}

func (h *Host) requirePhrases(script, output string, phrases []string) {
	h.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			h.t.Fatalf("%s$ %s\n%q is not in:\n%s", h.Name, script, phrase, output)
		}
	}
}

// Becomes repeats a script until it succeeds with exactly this output.
func (h *Host) Becomes(script, want string) {
	h.t.Helper()
	Eventually(h.t, func() error {
		result := h.Run(script)
		if result.Status != 0 || result.Stdout != want {
			return fmt.Errorf("%s$ %s\nwant: %s\ngot %s", h.Name, script, want, result)
		}
		return nil
	})
}

// ComesToSay repeats a script until every phrase is in its output or its error output. The script need not succeed.
func (h *Host) ComesToSay(script string, phrases ...string) {
	h.t.Helper()
	Eventually(h.t, func() error {
		result := h.Run(script)
		for _, phrase := range phrases {
			if !strings.Contains(result.Stdout+result.Stderr, phrase) {
				return fmt.Errorf("%s$ %s\n%q is not in: %s", h.Name, script, phrase, result)
			}
		}
		return nil
	})
}

// Submit requires sbatch to succeed with these arguments, which a shell splits, and returns the job's id.
func (h *Host) Submit(args string) string {
	h.t.Helper()
	return h.Must("sbatch --parsable " + args)
}

// Reaches waits until sacct shows a job in the state. Only the first word counts, so "CANCELLED by 0" is "CANCELLED".
func (h *Host) Reaches(id, state string) {
	h.t.Helper()
	h.Becomes("sacct -XnP -o State -j "+id+" | cut -d' ' -f1 | sort -u", state)
}
