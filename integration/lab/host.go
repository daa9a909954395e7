package lab

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Timeout bounds any one command or wait. It is long, because it only ends a test that has failed.
const Timeout = 90 * time.Second

// Host is one test host, as one user sees it.
type Host struct {
	Name    string
	Address string

	network *Network
	t       testing.TB
	holder  *exec.Cmd
	port    string   // Its link's other end, in the hub.
	user    []string // The command that changes to the user.
}

// As is the host as another user sees it, whose primary group has the same number.
func (h *Host) As(uid int, groups ...int) *Host {
	other := *h
	list := strconv.Itoa(uid)
	for _, g := range groups {
		list += "," + strconv.Itoa(g)
	}
	other.user = []string{"setpriv", "--reuid", strconv.Itoa(uid), "--regid", strconv.Itoa(uid), "--groups", list}
	return &other
}

// In is the host as a subtest uses it.
func (h *Host) In(t testing.TB) *Host {
	other := *h
	other.t = t
	return &other
}

// Command prepares a program to run on the host. The process that it starts is the program's own.
func (h *Host) Command(argv ...string) *exec.Cmd {
	n := h.network
	enter := []string{"-t", strconv.Itoa(h.holder.Process.Pid), "-n", "-u", "-m", "env", "-C", n.Path("work")}
	cmd := exec.Command("nsenter", slices.Concat(enter, h.user, argv)...)
	cmd.Env = append([]string{
		"PATH=" + n.Path("bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "HOME=" + n.Path("work"), "PWD=" + n.Path("work"),
		"LC_ALL=C.UTF-8", "TZ=UTC", "TERM=xterm",
	}, n.Env...)
	return cmd
}

// Result is how a script ended.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 if it was killed, as after Timeout.
}

func (r Result) String() string {
	return fmt.Sprintf("status %d\nstdout: %s\nstderr: %s", r.Status, r.Stdout, r.Stderr)
}

// Run runs a bash script that stops at its first failure. Its output loses the final line end.
// It may be called from any goroutine.
func (h *Host) Run(script string) Result {
	var stdout, stderr strings.Builder
	cmd := h.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	timeout := time.AfterFunc(Timeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	defer timeout.Stop()
	_ = cmd.Wait() // The status says it all.
	return Result{strings.TrimSuffix(stdout.String(), "\n"), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must returns the output of a script that has to succeed.
func (h *Host) Must(script string) string {
	h.t.Helper()
	r := h.Run(script)
	if r.Status != 0 {
		h.t.Fatalf("%s$ %s\n%s", h.Name, script, r)
	}
	return r.Stdout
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

// Refuses requires a script to fail, with each phrase somewhere in its error output.
func (h *Host) Refuses(script string, phrases ...string) {
	h.t.Helper()
	r := h.Run(script)
	if r.Status <= 0 {
		h.t.Fatalf("%s$ %s\nwant a refusal, got %s", h.Name, script, r)
	}
	h.requirePhrases(script, r.Stderr, phrases)
}

func (h *Host) requirePhrases(script, text string, phrases []string) {
	h.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			h.t.Fatalf("%s$ %s\n%q is not in:\n%s", h.Name, script, phrase, text)
		}
	}
}

// Becomes repeats a script until it succeeds with exactly this output.
func (h *Host) Becomes(script, want string) {
	h.t.Helper()
	Eventually(h.t, func() error {
		if r := h.Run(script); r.Status != 0 || r.Stdout != want {
			return fmt.Errorf("%s$ %s\nwant: %s\ngot %s", h.Name, script, want, r)
		}
		return nil
	})
}

// ComesToSay repeats a script until its output, with its errors, has every phrase.
func (h *Host) ComesToSay(script string, phrases ...string) {
	h.t.Helper()
	Eventually(h.t, func() error {
		r := h.Run(script)
		for _, phrase := range phrases {
			if !strings.Contains(r.Stdout+r.Stderr, phrase) {
				return fmt.Errorf("%s$ %s\n%q is not in: %s", h.Name, script, phrase, r)
			}
		}
		return nil
	})
}

// Submit runs sbatch with these words of a shell, and returns the job's id.
func (h *Host) Submit(args string) string {
	h.t.Helper()
	return h.Must("sbatch --parsable " + args)
}

// Reaches waits until a job is in the state, as sacct gives its first word.
func (h *Host) Reaches(id, state string) {
	h.t.Helper()
	h.Becomes("sacct -XnP -o State -j "+id+" | cut -d' ' -f1 | sort -u", state)
}

// Eventually repeats try until it returns nil, and fails the test with its last error after Timeout.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Timeout, err)
		}
		time.Sleep(pause)
	}
}
