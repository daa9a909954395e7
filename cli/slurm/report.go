package slurm

import (
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
)

// reportStyle is the layout options of the accounting commands.
type reportStyle struct {
	column.Style
	noHeader bool
}

func styleOptions[T any](style func(*T) *reportStyle) option.Table[T] {
	parsable := func(trailing bool) func(*T, string) error {
		return func(to *T, _ string) error {
			style(to).Parsable = true
			style(to).Trailing = trailing
			return nil
		}
	}
	return option.Table[T]{
		option.Flag("-n --noheader", "Print no header.", func(to *T) *bool { return &style(to).noHeader }),
		option.New("-p --parsable", "Put | after every value, with no padding.", parsable(true)),
		option.New("-P --parsable2", "Put | between values, with no padding.", parsable(false)),
	}
}

func printReport[R any](c *call, fields column.Fields[R], format string, style reportStyle, rows []R) error {
	layout, err := fields.Report(format, style.Style)
	if err == nil {
		layout.Print(c.out, rows, !style.noHeader)
	}
	return err
}

// printFilled leaves out rows that would be blank. Asked for a user's accounts,
// clients take no output to mean that any account will do, which is so.
func printFilled[R any](c *call, fields column.Fields[R], format string, style reportStyle, rows []R) error {
	layout, err := fields.Report(format, style.Style)
	if err != nil {
		return err
	}
	layout.Print(c.out, slices.DeleteFunc(rows, func(row R) bool {
		return !slices.ContainsFunc(layout.Columns, func(c column.Column[R]) bool { return c.Text(row) != "" })
	}), !style.noHeader)
	return nil
}

func rule() string { return strings.Repeat("-", 80) }
