// Package hook runs the admin's prolog and epilog. They run as the daemon's user, outside the job's cgroup.
package hook

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
)

// Kind says which hook a program is run as.
type Kind string

// A prolog runs before a job's first process on a node, and an epilog after its last.
const (
	Prolog Kind = "prolog"
	Epilog Kind = "epilog"
)

const (
	timeout = 10 * time.Minute
	// outputTail is how many bytes from the end of a hook's output go into its error.
	outputTail = 400
)

// Run runs the program at path, unless that is empty, and returns an error if it fails or takes too long.
// Closing cancel kills it, which is no failure.
func Run(kind Kind, path string, env []string, cancel <-chan struct{}) error {
	if path == "" {
		return nil
	}
	input, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer input.Close()
	// Unlike a pipe, a file lets the hook leave a service running behind it.
	fd, err := unix.MemfdCreate(string(kind), unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	output := os.NewFile(uintptr(fd), string(kind))
	defer output.Close()

	process, err := spawn.Start(&spawn.Command{
		Paths:   []string{path},
		Argv:    []string{path},
		Env:     append(slices.Clip(env), "SLURM_SCRIPT_CONTEXT="+string(kind)+"_slurmd"),
		Dir:     "/",
		Streams: [3]*os.File{input, output, output},
		Umask:   0o022,
	})
	if err != nil {
		return fmt.Errorf("the %s %s cannot be run: %w", kind, path, err)
	}
	failure := wait(process, cancel)
	if failure == "" {
		return nil
	}
	if said := tail(output); said != "" {
		failure += ": " + said
	}
	return fmt.Errorf("the %s %s %s", kind, path, failure)
}

// wait returns how the process failed, or nothing if it did not.
func wait(process *spawn.Process, cancel <-chan struct{}) (failure string) {
	exited := make(chan unix.WaitStatus, 1)
	go func() {
		status, _ := process.Wait()
		exited <- status
	}()
	select {
	case status := <-exited:
		if status.Signaled() {
			return "was killed by " + unix.SignalName(status.Signal())
		}
		if status.ExitStatus() != 0 {
			return fmt.Sprintf("exited with %d", status.ExitStatus())
		}
		return ""
	case <-cancel:
		process.Signal(unix.SIGKILL, true)
		<-exited
		return ""
	case <-time.After(timeout):
		process.Signal(unix.SIGKILL, true)
		return fmt.Sprintf("ran for over %v", timeout)
	}
}

func tail(output *os.File) string {
	size, _ := output.Seek(0, io.SeekEnd) // A file in memory cannot fail this, or the read.
	text, _ := io.ReadAll(io.NewSectionReader(output, max(0, size-outputTail), outputTail))
	return strings.TrimSpace(string(text))
}
