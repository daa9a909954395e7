package screen

// This file turns a screen back into output.

import (
	"bytes"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"skerry/job"
)

const newline = "\r\n"

// Redraw returns the output that makes a terminal of the screen's size show the same, with the same modes. What that
// terminal showed before scrolls away, and is not erased. It must be in its normal state, as after [Screen.Undo].
func (s *Screen) Redraw() []byte {
	var out bytes.Buffer
	out.WriteString(strings.Repeat(newline, int(s.size.Rows)) + ansi.CursorHomePosition)
	out.Write(s.recentScrollback())
	s.draw(&out, s.size)
	return out.Bytes()
}

// Undo returns the output that takes a terminal which shows this screen back to its normal state.
func (s *Screen) Undo() string {
	undo := s.modes.undo()
	if s.hasMargins() { // Resetting them moves the cursor.
		undo += ansi.SaveCursor + "\x1b[r" + ansi.RestoreCursor
	}
	if s.emulator.IsAltScreen() {
		undo += ansi.ResetModeAltScreenSaveCursor
	}
	return undo + ansi.ResetStyle
}

// Notice returns the output that shows a line of plain text and rings the bell. Over a full-screen program it takes
// the top row until that is drawn again. Elsewhere it goes above the line on which the user may be typing.
func (s *Screen) Notice(text string) []byte {
	const reverseVideo = "\x1b[0;7m"
	var out bytes.Buffer
	out.WriteByte(ansi.BEL)
	cursor := s.current().Cursor()
	if s.emulator.IsAltScreen() {
		text = ansi.Truncate(text, int(s.size.Columns), "")
		out.WriteString(ansi.CursorHomePosition + reverseVideo + text + ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	} else {
		out.WriteString("\r" + ansi.ResetStyle + ansi.EraseEntireLine + reverseVideo + text + ansi.ResetStyle + newline)
		out.WriteString(lineOf(s.normal, cursor.Y).Render() + ansi.CursorHorizontalAbsolute(cursor.X+1))
	}
	writePen(&out, cursor)
	return out.Bytes()
}

func (s *Screen) current() *vt.Screen {
	if s.emulator.IsAltScreen() {
		return s.alternate
	}
	return s.normal
}

func (s *Screen) hasMargins() bool { return s.current().ScrollRegion() != s.current().Bounds() }

// draw writes all but the scrollback, for a terminal of the given size whose cursor is at the start of an empty line.
func (s *Screen) draw(out *bytes.Buffer, size job.Terminal) {
	drawWrapped(out, s.normal, size)
	cursor := s.current().Cursor()
	if s.emulator.IsAltScreen() {
		out.WriteString(ansi.SetModeAltScreenSaveCursor)
		drawCut(out, s.alternate, size)
	}
	if s.hasMargins() && size == s.size { // A terminal drops its margins when its size changes.
		margins := s.current().ScrollRegion()
		out.WriteString(ansi.SetTopBottomMargins(margins.Min.Y+1, margins.Max.Y))
		out.WriteString(ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	}
	out.WriteString(s.modes.redo())
	writePen(out, cursor)
}

// drawWrapped writes a screen's rows as lines of text, and puts the cursor back where it was in them.
func drawWrapped(out *bytes.Buffer, from *vt.Screen, size job.Terminal) {
	columns := int(size.Columns)
	x, y := from.CursorPosition()
	var rows []uv.Line
	cursorRow := 0
	for i := range from.Height() {
		line := lineOf(from, i)
		if i == y {
			cursorRow = len(rows) + x/columns
		}
		rows = append(rows, wrap(line, columns)...)
		for i == y && len(rows) <= cursorRow {
			rows = append(rows, nil)
		}
	}
	// Empty rows at the bottom give way before any text scrolls off, and the cursor's row never does.
	for len(rows) > max(int(size.Rows), cursorRow+1) && len(rows[len(rows)-1]) == 0 {
		rows = rows[:len(rows)-1]
	}
	rows = rows[:min(len(rows), cursorRow+int(size.Rows))]
	for i, row := range rows {
		if i > 0 {
			out.WriteString(newline)
		}
		out.WriteString(row.Render())
	}
	if below := len(rows) - 1 - cursorRow; below > 0 {
		out.WriteString(ansi.CursorUp(below))
	}
	out.WriteString(ansi.CursorHorizontalAbsolute(x%columns + 1))
}

// drawCut writes the top left part of a screen, with each cell in its place.
func drawCut(out *bytes.Buffer, from *vt.Screen, size job.Terminal) {
	for y := range min(from.Height(), int(size.Rows)) {
		out.WriteString(ansi.CursorPosition(1, y+1))
		out.WriteString(wrap(lineOf(from, y), int(size.Columns))[0].Render())
	}
	x, y := from.CursorPosition()
	out.WriteString(ansi.CursorPosition(x+1, y+1))
}

// lineOf returns the cells of a row, without the blanks at its end.
func lineOf(from *vt.Screen, y int) uv.Line {
	var line uv.Line
	used := 0
	for x := range from.Width() {
		cell := from.CellAt(x, y)
		if cell == nil {
			break
		}
		line = append(line, *cell)
		if !cell.Equal(&uv.EmptyCell) {
			used = len(line)
		}
	}
	return line[:used]
}

// wrap cuts a line into rows, of which there is at least one. It keeps the two cells of a wide character together.
func wrap(line uv.Line, columns int) []uv.Line {
	var rows []uv.Line
	for len(line) > columns {
		end := columns
		if end > 1 && line[end-1].Width > 1 {
			end--
		}
		rows = append(rows, line[:end])
		line = line[end:]
	}
	return append(rows, line)
}

// writePen sets the colours in which the next text appears.
func writePen(out *bytes.Buffer, cursor vt.Cursor) {
	out.WriteString(ansi.ResetStyle)
	if !cursor.Pen.IsZero() {
		out.WriteString(cursor.Pen.String())
	}
}
