package column

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Field is something that can be printed of a row of type R.
type Field[R any] struct {
	Letter byte // Letter names the field after a %. It is zero if the field has none.
	Name   string
	Header string // If Header is empty, Name heads the column.
	Width  int    // Width is the default in a report. A negative one aligns left.
	Text   func(R) string
	// SortKey gives a row's place in a sort. If it is nil, rows are sorted by Text.
	SortKey func(R) int64
	// Shorten, if set, decides what is left of a value or header that is too long for its column.
	Shorten ShortenFunc
	// NeedsDetail marks a field for which the command must ask the cluster for more than it does by default.
	NeedsDetail bool
	// UserText marks a field whose text a user chose. It may hold any separator, so each is escaped in it.
	UserText bool
}

// ShortenFunc returns what is printed of a text that is longer than its column's width.
type ShortenFunc func(text string, width int, alignRight bool) string

// Text makes a field that sorts by its text.
func Text[R any](letter byte, name, header string, text func(R) string) Field[R] {
	return Field[R]{Letter: letter, Name: name, Header: header, Text: text}
}

// Number makes a field that sorts by its number.
func Number[R any, N ~int | ~int64 | ~uint32](letter byte, name, header string, number func(R) N) Field[R] {
	field := Text(letter, name, header, func(row R) string { return strconv.FormatInt(int64(number(row)), 10) })
	return field.SortedBy(func(row R) int64 { return int64(number(row)) })
}

// Fixed makes a field that Slurm has, and that says the same of every row here.
func Fixed[R any](letter byte, name, header, value string) Field[R] {
	return Text(letter, name, header, func(R) string { return value })
}

// SortedBy returns the field with the given SortKey.
func (f Field[R]) SortedBy(key func(R) int64) Field[R] {
	f.SortKey = key
	return f
}

// OverflowingIf returns the field with a Shorten that lets some texts run over a column that is aligned right, as
// Slurm does. Other texts are cut.
func (f Field[R]) OverflowingIf(mayOverflow func(text string) bool) Field[R] {
	f.Shorten = func(text string, width int, alignRight bool) string {
		if alignRight && mayOverflow(text) {
			return text
		}
		return FirstRunes(text, width)
	}
	return f
}

func (f *Field[R]) heading() string { return cmp.Or(f.Header, f.Name) }

// Fields is all that a command can print. Their order decides what an abbreviated name means.
type Fields[R any] []Field[R]

// NeedingDetail marks fields with NeedsDetail.
func NeedingDetail[R any](fields ...Field[R]) Fields[R] {
	for i := range fields {
		fields[i].NeedsDetail = true
	}
	return fields
}

// HelpFormat lists the names four to a line, as --helpformat does.
func (fields Fields[R]) HelpFormat() string {
	var text strings.Builder
	for line := range slices.Chunk(fields, 4) {
		cells := make([]string, len(line))
		for i, field := range line {
			cells[i] = fmt.Sprintf("%-19s", field.Name)
		}
		text.WriteString(strings.Join(cells, " ") + "\n")
	}
	return text.String()
}

// find returns the first field that matches, or nil.
func (fields Fields[R]) find(matches func(*Field[R]) bool) *Field[R] {
	for i := range fields {
		if matches(&fields[i]) {
			return &fields[i]
		}
	}
	return nil
}

func (fields Fields[R]) byLetter(letter byte) *Field[R] {
	if letter == 0 {
		return nil
	}
	return fields.find(func(f *Field[R]) bool { return f.Letter == letter })
}

func (fields Fields[R]) byName(name string) *Field[R] {
	if name == "" {
		return nil
	}
	return fields.find(func(f *Field[R]) bool { return strings.EqualFold(f.Name, name) })
}

// byAbbreviation returns the field with this whole name, or else the first whose name starts with it.
func (fields Fields[R]) byAbbreviation(name string) *Field[R] {
	if field := fields.byName(name); field != nil || name == "" {
		return field
	}
	return fields.find(func(f *Field[R]) bool {
		return len(name) < len(f.Name) && strings.EqualFold(f.Name[:len(name)], name)
	})
}
