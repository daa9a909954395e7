package column

import (
	"bufio"
	"strings"
)

// Packed is the values of some rows in one layout, without their padding. It takes a small part of the memory that
// the rows themselves do, so a command that must see all of its rows before it prints any keeps them in this form.
type Packed string

// valueEnd follows each packed value. No value holds it, since it is not printable.
const valueEnd = "\x00"

// Pack keeps what the layout prints of some rows. None of its columns may grow to fit.
func (l *Layout[R]) Pack(rows []R) Packed {
	var values []string
	for _, row := range rows {
		for i := range l.Columns {
			values = append(values, l.value(&l.Columns[i], row))
		}
	}
	return Packed(strings.Join(append(values, ""), valueEnd))
}

// PrintPacked writes the rows that this layout has packed.
func (l *Layout[R]) PrintPacked(w *bufio.Writer, rows Packed) error {
	unread := string(rows)
	nextValue := func(*Column[R]) (value string) {
		value, unread, _ = strings.Cut(unread, valueEnd)
		return value
	}
	for unread != "" {
		if err := l.printLine(w, l.markCutValues, nextValue); err != nil {
			return err
		}
	}
	return nil
}
