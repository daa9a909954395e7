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

// Host is one test host, as one user and one test see it. At first the user is root.
type Host struct {
	Name    string
	Address string

	network *Network
	// t is the test that fails if a script does not do as it should.
	t testing.TB
	// namespaceOwner is the process that keeps the host's namespaces alive. Commands enter them by its pid.
	namespaceOwner *exec.Cmd
	// switchPort names the other end of the host's link, in the namespace of the switch.
	switchPort string
	// userPrefix is the command that changes to the user. It is empty for root.
	userPrefix []string
}

// As returns the host as another user sees it. That user's primary group has the same number as the user.
func (h *Host) As(uid int, otherGroups ...int) *Host {
	id := strconv.Itoa(uid)
	groups := []string{id}
	for _, gid := range otherGroups {
		groups = append(groups, strconv.Itoa(gid))
	}
	copied := *h
	copied.userPrefix = []string{"setpriv", "--reuid", id, "--regid", id, "--groups", strings.Join(groups, ",")}
	return &copied
}

// In returns the host for use in a subtest, so that a failed script ends that subtest and not its parent.
func (h *Host) In(t testing.TB) *Host {
	copied := *h
	copied.t = t
	return &copied
}

// ownerPID returns the pid through which the host's namespaces and files are reached from outside.
func (h *Host) ownerPID() int {
	return h.namespaceOwner.Process.Pid
}

// Command prepares a program to run on the host, in the directory "work" and with a fixed environment.
// Each helper in front of the program executes the next, so the process that starts becomes the program itself.
func (h *Host) Command(argv ...string) *exec.Cmd {
	workDir := h.network.Path("work")
	enter := []string{"-t", strconv.Itoa(h.ownerPID()), "-n", "-u", "-m", "env", "-C", workDir}
	cmd := exec.Command("nsenter", slices.Concat(enter, h.userPrefix, argv)...)
	cmd.Env = []string{
		"PATH=" + h.network.Path("bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
		"HOME=" + workDir,
		"PWD=" + workDir,
		"LC_ALL=C.UTF-8",
		"TZ=UTC",
		"TERM=xterm",
	}
	cmd.Env = append(cmd.Env, h.network.Env...)
	return cmd
}

// Result says how a script ended.
type Result struct {
	// Stdout lacks its final line end.
	Stdout string
	Stderr string
	// Status is -1 if the script could not start or was killed, as it is after Timeout.
	Status int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d\nstdout: %s\nstderr: %s", r.Status, r.Stdout, r.Stderr)
}

// Run runs a bash script, which stops at its first failing command. It never fails the test, so it may be called from
// any goroutine.
func (h *Host) Run(script string) Result {
	var stdout, stderr strings.Builder
	cmd := h.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// What the script leaves in the background may keep its output open for ever.
	cmd.WaitDelay = time.Second
	// The script gets a process group of its own, so that a timeout kills its children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	timer := time.AfterFunc(Timeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	defer timer.Stop()
	_ = cmd.Wait() // The exit status says all that the error would.
	return Result{
		Stdout: strings.TrimSuffix(stdout.String(), "\n"),
		Stderr: stderr.String(),
		Status: cmd.ProcessState.ExitCode(),
	}
}
