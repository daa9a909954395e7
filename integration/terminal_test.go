package integration

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"skerry/integration/lab"
)

// screen is a terminal with a shell in it.
type screen struct {
	t      *testing.T
	master *os.File
	shell  *os.Process
	mu     sync.Mutex
	unseen string
}

func openScreen(t *testing.T, h *lab.Host) *screen {
	cmd := h.Command("env", "SHELL=/bin/sh", "bash", "--norc")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	s := &screen{t: t, master: master, shell: cmd.Process}
	go func() { _, _ = io.Copy(s, master) }() // It ends when the terminal closes.
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It was killed.
		_ = master.Close()
	})
	return s
}

func (s *screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unseen += string(text)
	return len(text), nil
}

// typeAndExpect types keys, and waits for the phrases in turn. The echo of the keys must hold none of them.
func (s *screen) typeAndExpect(keys string, phrases ...string) {
	s.t.Helper()
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	for _, phrase := range phrases {
		lab.Eventually(s.t, func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			_, rest, found := strings.Cut(s.unseen, phrase)
			if !found {
				return fmt.Errorf("after %q, %q is not in:\n%s", keys, phrase, s.unseen)
			}
			s.unseen = rest
			return nil
		})
	}
}

func TestStepsInATerminal(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	c.Write("bin/nap", "#!/bin/sh\necho asleep; exec sleep 1000\n")
	const ctrlC, ctrlZ, status = "\x03", "\x1a", "; echo status=$?\n"
	run := func(name string, check func(*screen)) {
		t.Run(name, func(t *testing.T) {
			n1 := c.Host("n1").In(t).As(nobody)
			check(openScreen(t, n1))
			n1.Becomes("squeue -h", "")
		})
	}
	run("srun --pty", func(s *screen) {
		s.typeAndExpect("stty -g >modes; PS1=$HOSTNAME-job srun -w n2 -n2 --pty sh"+status, "n1-job")
		s.typeAndExpect("hostname; stty size; stat -c owner=%u $(tty)\n", "n2", "24 200", fmt.Sprint("owner=", nobody))
		s.typeAndExpect("sh -c 'trap \"stty size; exit\" WINCH; echo $((6*7)); while sleep 0.05; do :; done'\n", "42")
		if err := pty.Setsize(s.master, &pty.Winsize{Rows: 50, Cols: 132}); err != nil {
			s.t.Fatal(err)
		}
		s.typeAndExpect("", "50 132")
		s.typeAndExpect("nap\n", "asleep")
		s.typeAndExpect(ctrlZ, "Stopped")
		s.typeAndExpect("bg; jobs; kill %1\n", "Running")
		s.typeAndExpect("nap\n", "asleep")
		s.typeAndExpect(ctrlC, "n1-job")
		s.typeAndExpect("echo nap=$?\n", "nap=130")
		s.typeAndExpect("srun --immediate -l hostname </dev/null | sort\n", "0: n2", "1: n2", "n1-job")
		s.typeAndExpect("exit 4\n", "status=4")
		s.typeAndExpect("stty -g | cmp - modes"+status, "status=0")
	})
	run("salloc", func(s *screen) {
		s.typeAndExpect("PS1=$HOSTNAME-job salloc -N2"+status, "Granted job allocation", "n1-job")
		s.typeAndExpect("srun --immediate -l hostname </dev/null | sort\n", "0: n1", "1: n2")
		s.typeAndExpect("nap\n", "asleep")
		s.typeAndExpect(ctrlC, "n1-job")
		s.typeAndExpect("scancel $SLURM_JOB_ID\n", "has been revoked", "status=")
		s.typeAndExpect("true"+status, "status=0")
	})
	run("Ctrl-C without --pty", func(s *screen) {
		s.typeAndExpect("srun -N2 nap\n", "asleep", "asleep")
		s.typeAndExpect(ctrlC, "one more within 1 sec", "tasks 0-1: running")
		s.typeAndExpect(ctrlC, "srun: ")
		s.typeAndExpect(ctrlC, "$ ") // In case the second came too late.
	})
	run("a window that is closed", func(s *screen) {
		s.typeAndExpect("PS1=$HOSTNAME-job srun --pty sh\n", "n1-job")
		if err := s.shell.Signal(syscall.SIGHUP); err != nil {
			s.t.Fatal(err)
		}
	})
}
