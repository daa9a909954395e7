// Package column lays rows out in Slurm's three format languages: squeue's
// "%.10i %j", its "JobID:.10,Name", and sacct's "JobID%-20,Name".
//
// Every value passes through job.Printable. The text between values does not,
// since clients ask for control characters as separators.
package column

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"skerry/job"
	"skerry/topology"
)

// Field is something that can be said of a row of type R.
type Field[R any] struct {
	Letter byte // In the % language; zero if it has none.
	Name   string
	Header string // Empty means Name.
	Width  int    // The default in a Report; negative aligns left.
	Text   func(R) string
	Rank   func(R) int64 // Its order in a sort; nil sorts by Text.
	// Shorten, if set, decides what is left of a value or header that is too long for its column.
	Shorten func(text string, size int, right bool) string
	// Detail marks a field that needs more of a record than the default listings do.
	Detail bool
	// UserText marks a field whose text a user chose. It may hold any separator, so each is escaped in it.
	UserText bool
}

// Fields is all that a command can print.
type Fields[R any] []Field[R]

// Column is a field in its place on a line.
type Column[R any] struct {
	*Field[R]
	Size   int // Zero is as wide as each value.
	Right  bool
	Fit    bool // Size grows to that of the widest value.
	Suffix string
}

// Layout is the columns of a line.
type Layout[R any] struct {
	Prefix  string
	Columns []Column[R]
	// Unknown lists what named no field. Slurm complains of those and carries on.
	Unknown []string

	report     bool // Cut values end in "+", and a rule follows the header.
	ruled      bool
	separators []string // What programs cut its lines at.
}

// Detailed reports whether any column's field has Detail.
func (l *Layout[R]) Detailed() bool {
	return slices.ContainsFunc(l.Columns, func(c Column[R]) bool { return c.Detail })
}

// Has reports whether a column shows the field of this name.
func (l *Layout[R]) Has(name string) bool {
	return slices.ContainsFunc(l.Columns, func(c Column[R]) bool { return c.Name == name })
}

// Print writes the rows. Errors stay in w until it is flushed.
func (l *Layout[R]) Print(w *bufio.Writer, rows []R, header bool) {
	for i := range l.Columns {
		if c := &l.Columns[i]; c.Fit {
			c.Size = max(c.Size, len(c.heading()))
			for _, row := range rows {
				c.Size = max(c.Size, utf8.RuneCountInString(l.value(c, row)))
			}
		}
	}
	if header {
		l.line(w, false, func(c *Column[R]) string { return c.heading() })
		if l.ruled {
			l.line(w, false, func(c *Column[R]) string { return strings.Repeat("-", cmp.Or(c.Size, len(c.heading()))) })
		}
	}
	for _, row := range rows {
		l.line(w, l.report, func(c *Column[R]) string { return l.value(c, row) })
	}
}

// value never holds a "|" that separates. Other separators stay in text such as "cpu=1,mem=2G", as they do in Slurm.
func (l *Layout[R]) value(c *Column[R], row R) string {
	text := job.Printable(c.Text(row))
	for _, separator := range l.separators {
		if c.UserText || separator == "|" {
			text = escapeSeparator(text, separator)
		}
	}
	return text
}

func (f *Field[R]) heading() string { return cmp.Or(f.Header, f.Name) }

func (l *Layout[R]) line(w *bufio.Writer, markCut bool, text func(*Column[R]) string) {
	line := append(w.AvailableBuffer(), l.Prefix...)
	for i := range l.Columns {
		c := &l.Columns[i]
		line = append(c.appendCell(line, text(c), markCut), c.Suffix...)
	}
	_, _ = w.Write(append(line, '\n')) // Flush reports the error.
}

func (c *Column[R]) appendCell(line []byte, text string, markCut bool) []byte {
	room := c.Size - utf8.RuneCountInString(text)
	switch {
	case c.Size == 0 || room == 0:
		return append(line, text...)
	case room < 0 && c.Shorten != nil:
		return append(line, c.Shorten(text, c.Size, c.Right)...)
	case room < 0 && markCut:
		return append(append(line, FirstRunes(text, c.Size-1)...), '+')
	case room < 0:
		return append(line, FirstRunes(text, c.Size)...)
	case c.Right:
		return append(appendSpaces(line, room), text...)
	}
	return appendSpaces(append(line, text...), room)
}

// FirstRunes cuts text to n characters.
func FirstRunes(text string, n int) string {
	for at := range text {
		n--
		if n < 0 {
			return text[:at]
		}
	}
	return text
}

func appendSpaces(line []byte, n int) []byte {
	for range n {
		line = append(line, ' ')
	}
	return line
}

// Order is a way to sort rows.
type Order[R any] []sortKey[R]

type sortKey[R any] struct {
	*Field[R]
	sign int
}

// Order reads a list such as "P,t,-p": letters or names, with "-" for falling.
func (f Fields[R]) Order(spec string) (Order[R], error) {
	var order Order[R]
	for word := range strings.FieldsFuncSeq(spec, func(r rune) bool { return r == ',' || r == ' ' }) {
		if field := f.named(strings.TrimLeft(word, "+-")); field != nil {
			order = append(order, sortKey[R]{field, signOf(word[0])})
			continue
		}
		sign := 1
		for _, letter := range []byte(word) {
			if field := f.lettered(letter); field != nil {
				order = append(order, sortKey[R]{field, sign})
			} else if !strings.ContainsRune("+-#%", rune(letter)) {
				return nil, fmt.Errorf("cannot sort by %.40q; use the letters of --format, as in P,-t", word)
			}
			sign = signOf(letter)
		}
	}
	return order, nil
}

func signOf(mark byte) int {
	if mark == '-' {
		return -1
	}
	return 1
}

// Detailed reports whether any key's field has Detail.
func (o Order[R]) Detailed() bool {
	return slices.ContainsFunc(o, func(k sortKey[R]) bool { return k.Detail })
}

// Sort is stable.
func (o Order[R]) Sort(rows []R) {
	slices.SortStableFunc(rows, func(a, b R) int {
		for _, key := range o {
			var order int
			if key.Rank != nil {
				order = cmp.Compare(key.Rank(a), key.Rank(b))
			} else if x, y := key.Text(a), key.Text(b); x != y {
				order = topology.CompareNames(x, y)
			}
			if order != 0 {
				return order * key.sign
			}
		}
		return 0
	})
}
