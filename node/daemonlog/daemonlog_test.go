package daemonlog

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestALevelQuietsTheOutputButNotTheMemory(t *testing.T) {
	var output bytes.Buffer
	log := New(&output, slog.LevelWarn)
	log.Debug("one")
	log.Info("two")
	log.Warn("three", "output", Private("pass word"))
	log.Close()

	written := output.String()
	if strings.Count(written, "\n") != 1 || !strings.Contains(written, `msg=three output="pass word"`) {
		t.Errorf("the output is %q", written)
	}
	recent := string(log.Recent())
	if strings.Count(recent, "\n") != 2 || !strings.Contains(recent, "msg=three output=(hidden)") {
		t.Errorf("the recent lines are %q", recent)
	}
	if warnings := string(log.Warnings()); !strings.HasSuffix(warnings, "msg=three output=(hidden)\n") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAStuckOutputHoldsUpNobodyAndMemoryIsBounded(t *testing.T) {
	reader, writer := io.Pipe()
	log := New(writer, slog.LevelInfo)
	log.Warn("early")
	filler := strings.Repeat("x", 2*maxLine)
	for range 3 * maxQueued / len(filler) {
		log.Info(filler)
	}
	log.Info("last")

	recent := log.Recent()
	wholeLines := bytes.HasPrefix(recent, []byte("time=")) && bytes.HasSuffix(recent, []byte("msg=last\n"))
	if len(recent) > maxRecent || len(recent) < maxRecent/2 || !wholeLines {
		t.Errorf("%d bytes are kept, from %.20q", len(recent), recent)
	}
	if !bytes.Contains(log.Warnings(), []byte("msg=early")) {
		t.Error("other lines pushed a warning out")
	}

	go func() {
		log.Close()
		<-log.output.done
		_ = writer.Close()
	}()
	written, _ := io.ReadAll(reader)
	if !bytes.Contains(written, []byte("lines were left out")) {
		t.Errorf("the output of %d bytes does not tell of its gap", len(written))
	}
}

func TestOnlyTheFourLevelsAreKnown(t *testing.T) {
	for _, want := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if got, err := ParseLevel(strings.ToLower(want.String())); got != want || err != nil {
			t.Errorf("%s: got %s, %v", want, got, err)
		}
	}
	for _, name := range []string{"", "trace", "info+2", "4"} {
		if _, err := ParseLevel(name); err == nil {
			t.Errorf("%q is taken for a level", name)
		}
	}
}
