package report

import (
	"fmt"

	"skerry/job"
)

// Palette says whether a report's text is coloured with a terminal's escape codes. If it is false, the text is bare.
type Palette bool

// noColours is the palette for mail.
const noColours Palette = false

// colour is the ANSI code of a colour for text.
type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
	// uncoloured is the terminal's own colour. Painting with it makes a cell as long as its coloured neighbours.
	uncoloured colour = 39
)

// paint adds the same number of bytes whatever the colour, so that the columns of a table still line up.
func (p Palette) paint(c colour, text string) string {
	if !p {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

// paintState shows a job that goes well in green, one that ended badly in red, and any other in yellow.
func (p Palette) paintState(state job.State) string {
	switch {
	case state == job.Completed || state == job.Running:
		return p.paint(green, string(state))
	case state.Ended():
		return p.paint(red, string(state))
	}
	return p.paint(yellow, string(state))
}
