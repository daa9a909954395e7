package liblog

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"skerry/internal/testlog"
)

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWarningsKeepTheirLevelAndChatterGoesToDebug(t *testing.T) {
	var recorder testlog.Recorder
	raft := New(recorder.Logger(), Options{Library: "raft"}).HCLog()
	raft.Trace("trace")
	raft.Info("info", "servers", hclog.Fmt("%d of %d", 1, 3))
	raft.With("id", 7).Warn("warning")
	raft.Error("error")
	memberlist := New(recorder.Logger(), Options{Library: "memberlist", ShowInfo: true}).Standard()
	for _, line := range []string{"[DEBUG] debug", "[INFO] info", "[WARN] warning", "[ERR] error"} {
		memberlist.Print(line)
	}
	wantLines(t, recorder.Lines(),
		`level=DEBUG msg=trace library=raft`,
		`level=DEBUG msg=info library=raft servers="1 of 3"`,
		`level=WARN msg=warning library=raft id=7`,
		`level=ERROR msg=error library=raft`,
		`level=DEBUG msg=debug library=memberlist`,
		`level=INFO msg=info library=memberlist`,
		`level=WARN msg=warning library=memberlist`,
		`level=ERROR msg=error library=memberlist`,
	)
}

func TestRepeatsAreCountedAndLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorder testlog.Recorder
		l := New(recorder.Logger(), Options{Library: "x"})
		for port := range 100 {
			l.Log(slog.LevelError, fmt.Sprintf("bad packet from=127.0.0.1:%d", port))
			l.Log(slog.LevelWarn, "down", "peer", port%2)
			time.Sleep(time.Second / 2)
		}
		time.Sleep(repeatInterval)
		l.Log(slog.LevelError, "bad packet from=127.0.0.2:1")
		wantLines(t, recorder.Lines(),
			`level=ERROR msg="bad packet from=127.0.0.1:0" library=x`,
			`level=WARN msg=down library=x peer=0`,
			`level=WARN msg=down library=x peer=1`,
			`level=ERROR msg="bad packet from=127.0.0.2:1" library=x suppressed=99`,
		)
	})
}

func TestATransientMessageShowsOnlyOnceItPersists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorder testlog.Recorder
		l := New(recorder.Logger(), Options{Library: "x", Transient: func(string, []any) bool { return true }})
		failFor := func(d time.Duration) {
			for range d / time.Second {
				l.Log(slog.LevelError, "down")
				time.Sleep(time.Second)
			}
		}
		for range 3 {
			failFor(persistentAfter / 2)
			time.Sleep(maxStreakGap)
		}
		wantLines(t, recorder.Warnings())
		if len(recorder.Lines("level=DEBUG")) == 0 {
			t.Error("nothing was logged at debug")
		}
		failFor(2 * persistentAfter)
		wantLines(t, recorder.Warnings(), `level=ERROR msg=down library=x`)
	})
}

func TestEndlessKindsFillNeitherTheLogNorMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recorder testlog.Recorder
		l := New(recorder.Logger(), Options{Library: "x"})
		for peer := range 10 * maxKinds {
			l.Log(slog.LevelWarn, "down", "peer", peer)
		}
		if lines := len(recorder.Lines()); lines > maxKinds+1 || len(l.repeats) > maxKinds+1 {
			t.Errorf("%d lines were logged, and %d kinds are kept", lines, len(l.repeats))
		}
		time.Sleep(2 * repeatInterval)
		l.Log(slog.LevelWarn, "new")
		if len(l.repeats) != 1 {
			t.Errorf("%d kinds are kept after they have stopped coming", len(l.repeats))
		}
	})
}
