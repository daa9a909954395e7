package launch

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
)

const (
	hookLimit = 10 * time.Minute
	// hookTail is how much of the end of a script's output goes into its error.
	hookTail = 400
)

// runHook runs the admin's prolog or epilog, if there is one, as the daemon's
// user. Closing moot kills it, which is then no failure.
func runHook(kind, path string, env []string, moot <-chan struct{}) error {
	if path == "" {
		return nil
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	// Unlike a pipe, a file lets the script leave a service running behind it.
	fd, err := unix.MemfdCreate(kind, unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	output := os.NewFile(uintptr(fd), kind)
	defer output.Close()
	p, err := spawn.Start(&spawn.Command{
		Paths: []string{path}, Argv: []string{path}, Env: environment(env).with([]string{"SLURM_SCRIPT_CONTEXT=" + kind + "_slurmd"}),
		Dir: "/", Streams: [3]*os.File{null, output, output}, Umask: 0o022,
	})
	if err != nil {
		return fmt.Errorf("the %s %s cannot be run: %w", kind, path, err)
	}
	exits := make(chan unix.WaitStatus, 1)
	go func() {
		status, _ := p.Wait()
		exits <- status
	}()
	var how string
	select {
	case status := <-exits:
		if status.ExitStatus() == 0 {
			return nil
		}
		how = choose(status.Signaled(), "was killed by "+unix.SignalName(status.Signal()), fmt.Sprintf("exited with %d", status.ExitStatus()))
	case <-moot:
		p.Signal(unix.SIGKILL, true)
		<-exits
		return nil
	case <-time.After(hookLimit):
		p.Signal(unix.SIGKILL, true)
		how = fmt.Sprintf("ran for over %v", hookLimit)
	}
	size, _ := output.Seek(0, io.SeekEnd) // A memory file cannot fail these.
	tail, _ := io.ReadAll(io.NewSectionReader(output, max(0, size-hookTail), hookTail))
	if said := strings.TrimSpace(string(tail)); said != "" {
		how += ": " + said
	}
	return fmt.Errorf("the %s %s %s", kind, path, how)
}
