package shell

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
)

// testTerminal is attached to a host as `skerry attach` would be.
type testTerminal struct {
	t      *testing.T
	conn   net.Conn
	unseen []byte
	end    *End
}

// startHost runs a script in a scratch directory whose path is too long for a socket's address.
func startHost(t *testing.T, detached bool, script string) (scratch string, status <-chan int) {
	scratch = filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	if err := os.Mkdir(scratch, 0o700); err != nil {
		t.Fatal(err)
	}
	exited := make(chan int, 1)
	go func() {
		code, err := Host(scratch, Arguments(detached, []string{"sh", "-c", "cd $0; " + script, scratch}))
		if err != nil {
			t.Error(err)
		}
		exited <- code
	}()
	return scratch, exited
}

func attachTo(t *testing.T, scratch string, rows, columns uint16) *testTerminal {
	near, far := net.Pipe()
	go func() {
		_ = Relay(scratch, far, far) // The terminal sees any failure as the end of its connection.
		_ = far.Close()
	}()
	t.Cleanup(func() { _ = near.Close() })
	terminal := &testTerminal{t: t, conn: near}
	terminal.send(Input{Size: &job.Terminal{Rows: rows, Columns: columns}})
	return terminal
}

func (tt *testTerminal) send(input Input) {
	tt.t.Helper()
	if err := wire.Write(tt.conn, input); err != nil {
		tt.t.Fatal(err)
	}
}

func (tt *testTerminal) read() {
	tt.t.Helper()
	var output Output
	if err := wire.ReadWithin(tt.conn, time.Minute, MaxFrame, &output); err != nil {
		tt.t.Fatalf("after %.300q: %v", tt.unseen, err)
	}
	tt.unseen = append(tt.unseen, output.Text...)
	tt.end = output.End
}

// expect returns what came before the phrase.
func (tt *testTerminal) expect(phrase string) []byte {
	tt.t.Helper()
	for !bytes.Contains(tt.unseen, []byte(phrase)) {
		tt.read()
	}
	before, after, _ := bytes.Cut(tt.unseen, []byte(phrase))
	tt.unseen = after
	return before
}

func (tt *testTerminal) awaitEnd() End {
	tt.t.Helper()
	for tt.end == nil {
		tt.read()
	}
	return *tt.end
}

func awaitFile(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestAnAttachedTerminalGetsAllOutputAndTheStatus(t *testing.T) {
	t.Parallel()
	scratch, status := startHost(t, false, "stty size; seq 60000; exit 3")
	terminal := attachTo(t, scratch, 11, 22)
	end := terminal.awaitEnd()
	lines := strings.Split(string(terminal.unseen), "\r\n")
	if lines[0] != "11 22" || len(lines) != 60002 || *end.Status != 3 || <-status != 3 {
		t.Errorf("%d lines came, from %q, and then %+v", len(lines), lines[0], end)
	}
}

func TestANewTerminalTakesOverWithTheScreen(t *testing.T) {
	t.Parallel()
	scratch, status := startHost(t, false, "echo earlier; read line; stty size")
	first := attachTo(t, scratch, 24, 80)
	first.expect("earlier")
	second := attachTo(t, scratch, 30, 100)
	second.expect("earlier")
	if end := first.awaitEnd(); !end.Replaced {
		t.Errorf("the first got %+v", end)
	}
	second.send(Input{Notice: "soon\x1b[2J"})
	second.expect(`soon\x1b[2J`)
	second.send(Input{Keys: []byte("\n")})
	second.expect("30 100")
	<-status
}

func TestATerminalThatStopsReadingDoesNotBlockTheShell(t *testing.T) {
	t.Parallel()
	scratch, status := startHost(t, false, "seq -f %070g 30000; echo the last; touch printed; read line")
	terminal := attachTo(t, scratch, 24, 80)
	awaitFile(filepath.Join(scratch, "printed"))
	if shown := len(terminal.expect("the last")); shown > 30000*70/2 {
		t.Errorf("%d bytes were kept for it", shown)
	}
	terminal.send(Input{Keys: []byte("\n")})
	terminal.awaitEnd()
	<-status
}

func TestTheSocketComesBackAfterItIsDeleted(t *testing.T) {
	t.Parallel()
	scratch, status := startHost(t, true, "rm "+socketName+"; touch emptied; echo here; read line")
	awaitFile(filepath.Join(scratch, "emptied"))
	terminal := attachTo(t, scratch, 24, 80)
	terminal.expect("here")
	terminal.send(Input{Keys: []byte("\n")})
	terminal.awaitEnd()
	<-status
}

func TestOnlyAShellAtItsPromptIsHungUpOn(t *testing.T) {
	for line, want := range map[string]bool{
		"/bin/bash": true, "-zsh": true, "fish -l": true, "bash train.sh": false, "sh -c true": false, "python": false,
	} {
		if got := isInteractiveShell(strings.Fields(line)); got != want {
			t.Errorf("%s gives %v", line, got)
		}
	}
}
