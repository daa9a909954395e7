package column

import (
	"bufio"
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"skerry/job"
)

// Column is a field in its place on a line.
type Column[R any] struct {
	*Field[R]
	width      int // A width of zero prints each value whole, with no padding.
	alignRight bool
	growsToFit bool   // The width grows to that of the widest value.
	suffix     string // The suffix is printed after each value.
}

// Layout is the columns of a line.
type Layout[R any] struct {
	Columns []Column[R]
	// Unknown lists the letters or names that match no field. Slurm complains of those and carries on.
	Unknown []string

	prefix          string   // The prefix is printed before the first column.
	markCutValues   bool     // A value that is cut ends in "+".
	underlineHeader bool     // A line of dashes follows the header.
	separators      []string // Programs split the lines at these, so values must not hold them.
}

// NeedsDetail reports whether any column's field has NeedsDetail.
func (l *Layout[R]) NeedsDetail() bool {
	return slices.ContainsFunc(l.Columns, func(c Column[R]) bool { return c.NeedsDetail })
}

// Has reports whether a column shows the field of this name.
func (l *Layout[R]) Has(name string) bool {
	return slices.ContainsFunc(l.Columns, func(c Column[R]) bool { return c.Name == name })
}

// Print writes the rows. A failed write ends it, and is reported when w is flushed.
func (l *Layout[R]) Print(w *bufio.Writer, rows []R, withHeader bool) {
	l.PrintSeq(w, slices.Values(rows), withHeader)
}

// PrintSeq is Print for rows that are made one at a time. It keeps none of them, and so goes through them twice if a
// column grows to fit.
func (l *Layout[R]) PrintSeq(w *bufio.Writer, rows iter.Seq[R], withHeader bool) {
	l.fitWidths(rows)
	if withHeader {
		l.PrintHeader(w)
	}
	for row := range rows {
		err := l.printLine(w, l.markCutValues, func(c *Column[R]) string { return l.value(c, row) })
		if err != nil {
			return
		}
	}
}

// PrintHeader writes the headings. A failed write is reported when w is flushed.
func (l *Layout[R]) PrintHeader(w *bufio.Writer) {
	_ = l.printLine(w, false, func(c *Column[R]) string { return c.heading() })
	if l.underlineHeader {
		_ = l.printLine(w, false, (*Column[R]).underline)
	}
}

// fitWidths widens the columns that grow to fit their values.
func (l *Layout[R]) fitWidths(rows iter.Seq[R]) {
	var growing []*Column[R]
	for i := range l.Columns {
		if c := &l.Columns[i]; c.growsToFit {
			c.width = max(c.width, len(c.heading()))
			growing = append(growing, c)
		}
	}
	if len(growing) == 0 {
		return
	}
	for row := range rows {
		for _, c := range growing {
			c.width = max(c.width, utf8.RuneCountInString(l.value(c, row)))
		}
	}
}

// value is a row's text in a column, made safe to print. It never holds a "|" that separates columns.
// Other separators are escaped only in a user's text, so that "cpu=1,mem=2G" stays as it is in Slurm.
func (l *Layout[R]) value(c *Column[R], row R) string {
	text := job.Printable(c.Text(row))
	for _, separator := range l.separators {
		if c.UserText || separator == "|" {
			text = escapeSeparator(text, separator)
		}
	}
	return text
}

// printLine writes one cell at a time, so that a long line is never in memory whole.
func (l *Layout[R]) printLine(w *bufio.Writer, markCut bool, textOf func(*Column[R]) string) error {
	// After a write has failed, every later one returns the same error.
	_, _ = w.WriteString(l.prefix)
	for i := range l.Columns {
		c := &l.Columns[i]
		cell := c.appendCell(w.AvailableBuffer(), textOf(c), markCut)
		_, _ = w.Write(append(cell, c.suffix...))
	}
	return w.WriteByte('\n')
}

func (c *Column[R]) underline() string {
	return strings.Repeat("-", cmp.Or(c.width, len(c.heading())))
}

// appendCell adds text to a line, padded or cut to the column's width.
func (c *Column[R]) appendCell(line []byte, text string, markCut bool) []byte {
	padding := c.width - utf8.RuneCountInString(text)
	switch {
	case c.width == 0 || padding == 0:
		return append(line, text...)
	case padding < 0:
		return append(line, c.shorten(text, markCut)...)
	case c.alignRight:
		return append(appendSpaces(line, padding), text...)
	}
	return appendSpaces(append(line, text...), padding)
}

func (c *Column[R]) shorten(text string, markCut bool) string {
	switch {
	case c.Shorten != nil:
		return c.Shorten(text, c.width, c.alignRight)
	case markCut:
		return FirstRunes(text, c.width-1) + "+"
	}
	return FirstRunes(text, c.width)
}

// FirstRunes cuts text to n characters.
func FirstRunes(text string, n int) string {
	for at := range text {
		if n <= 0 {
			return text[:at]
		}
		n--
	}
	return text
}

func appendSpaces(line []byte, n int) []byte {
	for range n {
		line = append(line, ' ')
	}
	return line
}
