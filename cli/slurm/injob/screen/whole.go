package screen

import (
	"bytes"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// maxUnfinished is the longest escape sequence that WholePart keeps in one piece. Only pictures and the clipboard
// take more.
const maxUnfinished = 512

// WholePart returns the length of the output without the character or escape sequence that is unfinished at its end.
// A terminal shows nothing of that yet. Output that is cut only at such places can be joined, or added to, at any cut.
func WholePart(output []byte) int {
	tail := max(0, len(output)-maxUnfinished)
	if escape := bytes.LastIndexByte(output[tail:], ansi.ESC); escape >= 0 && !isFinished(output[tail+escape:]) {
		return tail + escape
	}
	for start := len(output) - 1; start >= max(0, len(output)-utf8.UTFMax); start-- {
		if utf8.RuneStart(output[start]) && !utf8.FullRune(output[start:]) {
			return start
		}
	}
	return len(output)
}

// isFinished reports whether the escape sequence at the start of some output ends within it.
func isFinished(output []byte) bool {
	state := parser.GroundState
	for _, b := range output {
		state, _ = parser.Table.Transition(state, b)
		if state == parser.GroundState || state == parser.Utf8State {
			return true
		}
	}
	return false
}
