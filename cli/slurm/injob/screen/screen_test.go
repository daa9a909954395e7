package screen

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"skerry/job"
)

func newScreen(t interface{ Cleanup(func()) }, rows, columns uint16, output string) *Screen {
	s := New(func([]byte) {})
	t.Cleanup(s.Close)
	s.Resize(job.Terminal{Rows: rows, Columns: columns})
	s.Write([]byte(output))
	return s
}

// picture is all that a user can see of a screen, and what decides how further output appears.
func picture(s *Screen) string {
	cursor := s.current().Cursor()
	return fmt.Sprintf("%s\ncursor %v, pen %q, margins %v, modes %q, alternate %v", s.emulator.Render(),
		cursor.Position, cursor.Pen.String(), s.current().ScrollRegion(), s.modes.redo(), s.emulator.IsAltScreen())
}

func TestARedrawGivesAnotherTerminalTheSameScreen(t *testing.T) {
	pieces := []string{
		"word ", "日本語", "\r\n", "\r", "\x1b[31m", "\x1b[1;44m", "\x1b[m", "\x1b[K", "\x1b[2;3H", "\x1b[A",
		"\x1b[?1049h", "\x1b[?1049l", "\x1b[2;4r", "\x1b[r", "\x1b[?1h\x1b=", "\x1b[?2004h", "\x1b[?1000;1006h",
		"\x1b[?25l", "\x1b[H\x1b[2J",
	}
	rapid.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "output"), "")
		original := newScreen(t, 5, 400, output)
		other := newScreen(t, 5, 400, "$ skerry attach\r\n"+string(original.Redraw()))
		want := picture(original)
		if got := picture(other); got != want {
			t.Fatalf("got\n%q\nwant\n%q", got, want)
		}
		other.Write([]byte(original.Undo()))
		pen := other.current().Cursor().Pen
		if other.emulator.IsAltScreen() || other.modes.redo() != "" || !pen.IsZero() {
			t.Fatalf("after the undo it is\n%q", picture(other))
		}
	})
}

func TestANewSizeLosesNoText(t *testing.T) {
	s := newScreen(t, 4, 12, "one\r\ntwo\r\nabcdefghijkl\r\n$ typed")
	s.Resize(job.Terminal{Rows: 3, Columns: 8})
	s.Write([]byte("!"))
	if got := s.emulator.String(); got != "abcdefgh\nijkl\n$ typed!" || string(s.scrollback) != "one\r\ntwo\r\n" {
		t.Errorf("the screen is %q, after %q", got, s.scrollback)
	}
}

func TestTheShellsScreenWaitsBehindAFullScreenProgram(t *testing.T) {
	s := newScreen(t, 4, 20, "$ vim\r\n\x1b[?1049h\x1b[2;1Hthe file")
	s.Resize(job.Terminal{Rows: 3, Columns: 6})
	other := newScreen(t, 3, 6, string(s.Redraw()))
	if got := other.emulator.String(); strings.TrimSpace(got) != "the fi" {
		t.Errorf("the program shows %q", got)
	}
	other.Write([]byte("\x1b[?1049l$"))
	if got := other.emulator.String(); strings.TrimSpace(got) != "$ vim\n$" {
		t.Errorf("the shell shows %q", got)
	}
}

func TestScrollbackIsBoundedAndEndsWithTheLatest(t *testing.T) {
	s := newScreen(t, 2, 80, "")
	const lines = 8000
	for i := range lines {
		s.Write(fmt.Appendf(nil, "line %070d\r\n", i))
	}
	redraw := s.Redraw()
	last := fmt.Appendf(nil, "line %070d", lines-1)
	if len(s.scrollback) > 2*MaxScrollback || len(redraw) > MaxScrollback+1000 || !bytes.Contains(redraw, last) {
		t.Errorf("it keeps %d bytes, and redraws %d", len(s.scrollback), len(redraw))
	}
	if !bytes.HasPrefix(s.recentScrollback(), []byte("line ")) {
		t.Errorf("it starts within a line: %.20q", s.recentScrollback())
	}
	s.Write([]byte("\x1b[H\x1b[2J\x1b[3J"))
	if bytes.Contains(s.Redraw(), []byte("line")) {
		t.Error("`clear` has left lines behind")
	}
	s.Write([]byte("\x1b[?1049h" + strings.Repeat("line\r\n", 10)))
	if kept := s.alternate.Scrollback().Len(); kept > 0 {
		t.Errorf("a full-screen program has left %d lines", kept)
	}
}

func TestQuestionsAreAnsweredAndNeverRedrawn(t *testing.T) {
	replies := make(chan []byte, 1)
	s := New(func(reply []byte) { replies <- reply })
	defer s.Close()
	s.Write([]byte("ab\x1b[6n"))
	if reply := string(<-replies); reply != "\x1b[1;3R" || bytes.Contains(s.Redraw(), []byte("6n")) {
		t.Errorf("the reply is %q, and the redraw %q", reply, s.Redraw())
	}
}

func TestANoticeLeavesWhatWasTyped(t *testing.T) {
	s := newScreen(t, 3, 20, "$ pyth")
	s.Write(append(s.Notice("time is up"), "on"...))
	if got := strings.TrimSpace(s.emulator.String()); got != "time is up\n$ python" {
		t.Errorf("got %q", got)
	}
}

func TestAnyOutputAndSizeIsSurvived(t *testing.T) {
	sequence := rapid.StringMatching(`\x1b\[\??[0-9]{0,3}(;[0-9]{0,3})?[@-~]|\x1b[78DEMc]|[a日\t\n\x08]`)
	rapid.Check(t, func(t *rapid.T) {
		s := newScreen(t, 5, 10, "")
		for range 3 {
			s.Write([]byte(strings.Join(rapid.SliceOfN(sequence, 0, 30).Draw(t, "output"), "")))
			s.Write(s.Notice("notice"))
			side := rapid.Uint16Range(0, 12)
			s.Resize(job.Terminal{Rows: side.Draw(t, "rows"), Columns: side.Draw(t, "columns")})
			if len(s.Redraw()) == 0 || s.Undo() == "" {
				t.Fatal("there is no redraw")
			}
		}
	})
}

func TestACountBeyondAnyScreenIsDropped(t *testing.T) {
	s := newScreen(t, 2, 10, "a\x1b[2b\x1b[2000000000b\x1b[2000000000Z!")
	if got := strings.TrimSpace(s.emulator.String()); got != "aaa!" {
		t.Errorf("got %q", got)
	}
}

func TestOutputIsCutOnlyBetweenSequences(t *testing.T) {
	for output, want := range map[string]string{
		"a\x1b":              "a",
		"a\x1b[3":            "a",
		"a\x1b[31m":          "a\x1b[31m",
		"a\x1b]0;title":      "a",
		"a\x1b]0;title\a":    "a\x1b]0;title\a",
		"a\x1b]0;it\x1b\\":   "a\x1b]0;it\x1b\\",
		"a\xe6\x97":          "a",
		"a日":                 "a日",
		"\x1b[1mbold\xff\n.": "\x1b[1mbold\xff\n.",
	} {
		if got := output[:WholePart([]byte(output))]; got != want {
			t.Errorf("%q gives %q", output, got)
		}
	}
}

// This is the test to fail if a new release of the emulator renames, reorders or stops using its private screens.
func TestTheEmulatorsPrivateScreensAreTheOnesThatItDrawsOn(t *testing.T) {
	s := newScreen(t, 2, 10, "normal\x1b[?1049h\x1b[Hother")
	normal := lineOf(s.normal, 0).String()
	alternate := lineOf(s.alternate, 0).String()
	if normal != "normal" || alternate != "other" {
		t.Errorf("screensOf has found a normal screen with %q, and an alternate one with %q", normal, alternate)
	}
}
