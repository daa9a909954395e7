package spawn

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// TestMain runs every test twice, since kernels before 5.9 cannot isolate a child.
func TestMain(m *testing.M) {
	if status := m.Run(); status != 0 || Isolate() != nil {
		os.Exit(status)
	}
	os.Exit(m.Run())
}

func shell(t *testing.T, script string) *Command {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = null.Close() })
	return &Command{
		Paths:   []string{"/absent/sh", "/bin/sh"},
		Argv:    []string{"sh", "-c", script},
		Dir:     "/",
		Streams: [3]*os.File{null, null, null},
	}
}

func wantExit(t *testing.T, c *Command, want int) {
	p, err := Start(c)
	if err != nil {
		t.Error(err)
	} else if status, _ := p.Wait(); status.ExitStatus() != want {
		t.Errorf("%v ended as %#x, want an exit with %d", c.Argv, status, want)
	}
}

func TestEachChildGetsItsOwnSettingsAndStatus(t *testing.T) {
	var all sync.WaitGroup
	for i := range 64 {
		c := shell(t, `test "$(umask) $(ulimit -n) $$" = "$WANT $PID" && exit $CODE`)
		c.Env = []string{fmt.Sprintf("WANT=%04o %d", i, 100+i), "PID=" + OwnPID, fmt.Sprint("CODE=", 2+i)}
		c.Umask = uint32(i)
		c.Rlimits = map[int]unix.Rlimit{unix.RLIMIT_NOFILE: {Cur: uint64(100 + i), Max: 200}}
		all.Go(func() { wantExit(t, c, 2+i) })
		all.Go(runtime.GC)
	}
	all.Wait()
}

func TestAChildDoesNotInheritAWideTimerSlack(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test.
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, 1_000_000, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	wantExit(t, shell(t, `read slack </proc/self/timerslack_ns; test $slack = 50000`), 0)
}

func TestTerminalBecomesTheControllingOne(t *testing.T) {
	master, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer terminal.Close()
	c := shell(t, "true </dev/tty || exit 9")
	c.Streams[0] = terminal
	wantExit(t, c, 9)
	c.Terminal = true
	wantExit(t, c, 0)
}

func TestFailureNamesItsStage(t *testing.T) {
	for want, change := range map[Error]func(*Command){
		{Stage: Chdir, Errno: unix.ENOENT}: func(c *Command) { c.Dir = "/absent" },
		{Stage: Exec, Errno: unix.ENOENT}:  func(c *Command) { c.Paths = c.Paths[:1] },
		{Stage: Exec, Errno: unix.EINVAL}:  func(c *Command) { c.Argv[0] = "a\x00b" },
		{Stage: Exec, Errno: unix.EACCES, Path: "/etc/passwd"}: func(c *Command) {
			c.Paths = []string{"/etc/passwd", "/absent"}
		},
	} {
		c := shell(t, "true")
		change(c)
		_, err := Start(c)
		if got, ok := errors.AsType[*Error](err); !ok || *got != want {
			t.Errorf("got %v, want %v", err, &want)
		}
	}
}

func TestChildThatHangsBeforeItsProgramStallsNothingElse(t *testing.T) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	r := os.NewFile(uintptr(pipe[0]), "r")
	w := os.NewFile(uintptr(pipe[1]), "w")
	defer r.Close()
	defer w.Close()
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	if _, errFill := w.Write(make([]byte, size-1)); errors.Join(err, errFill) != nil {
		t.Fatal(err, errFill)
	}
	c := shell(t, "exit 3")
	c.Join = []*os.File{w, w} // The first write fills the pipe, and the second waits.
	var hung sync.WaitGroup
	hung.Go(func() { wantExit(t, c, 3) })
	for filled := 0; filled < size && err == nil; {
		runtime.Gosched()
		filled, err = unix.IoctlGetInt(pipe[0], unix.TIOCINQ)
	}
	runtime.GC() // It must stop every goroutine that is not in a system call.
	wantExit(t, shell(t, "exit 4"), 4)
	if _, err := r.Read(make([]byte, size)); err != nil {
		t.Fatal(err)
	}
	hung.Wait()
}
