package accounting

import (
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
)

// tableStyle is how an accounting command lays its table out.
type tableStyle struct {
	column.Style
	noHeader bool
}

func (s *tableStyle) options() option.Table {
	parsable := func(trailing bool) option.Setter {
		return func(string) error {
			s.Parsable = true
			s.Trailing = trailing
			return nil
		}
	}
	return option.Table{
		option.Flag("-n --noheader", &s.noHeader, "Print no header."),
		option.Func("-p --parsable", parsable(true), "Put | after every value, with no padding."),
		option.Func("-P --parsable2", parsable(false), "Put | between values, with no padding."),
	}
}

// appendColumns returns a setter for a --format that adds up when it is given several times.
func appendColumns(columns *string) option.Setter {
	return func(text string) error {
		*columns += text + ","
		return nil
	}
}

// printTable prints the rows in the columns that are named.
func printTable[R any](
	inv *command.Invocation, fields column.Fields[R], columns string, style tableStyle, rows []R,
) error {
	layout, err := fields.ParseReport(columns, style.Style)
	if err != nil {
		return err
	}
	layout.Print(inv.Stdout, rows, !style.noHeader)
	return nil
}

// printNonBlankRows is printTable without the rows that would be blank. Clients that ask for a user's accounts take
// no output to mean that any account will do, which is so here, but would take a blank line for an account's name.
func printNonBlankRows[R any](
	inv *command.Invocation, fields column.Fields[R], columns string, style tableStyle, rows []R,
) error {
	layout, err := fields.ParseReport(columns, style.Style)
	if err != nil {
		return err
	}
	isBlank := func(row R) bool {
		return !slices.ContainsFunc(layout.Columns, func(c column.Column[R]) bool { return c.Text(row) != "" })
	}
	layout.Print(inv.Stdout, slices.DeleteFunc(rows, isBlank), !style.noHeader)
	return nil
}

// field makes a field of a table. A negative width aligns it left.
func field[R any](name string, width int, text func(R) string) column.Field[R] {
	return column.Field[R]{Name: name, Width: width, Text: text}
}

// fixedField makes a field that Slurm has and skerry has nothing for, so that it says the same of every row.
func fixedField[R any](name string, width int, value string) column.Field[R] {
	return field(name, width, func(R) string { return value })
}

// sortByName puts fields in the order of their names, which decides what an abbreviation means.
func sortByName[R any](fields column.Fields[R]) column.Fields[R] {
	slices.SortFunc(fields, func(a, b column.Field[R]) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return fields
}

// dashedLine is the line that Slurm prints around a title.
func dashedLine() string { return strings.Repeat("-", 80) }
