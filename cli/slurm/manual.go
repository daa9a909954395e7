package slurm

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
)

// standardOptions are those of every command. In some, -h means --noheader.
func standardOptions[T any](helpSpec string) option.Table[T] {
	return option.Table[T]{
		option.New(helpSpec+" --usage", "Print this help.", func(*T, string) error { return wantHelp }),
		option.New("-V --version", "Print the version of Slurm that skerry stands in for.", func(*T, string) error { return wantVersion }),
	}
}

// queryOptions are those that the commands which only read have in common.
func queryOptions[T any](helpSpec string, clusters func(*T) *[]string) option.Table[T] {
	const noFederation = "There is one cluster and no federation."
	const noJSON = "skerry status, why and show have --json"
	return append(standardOptions[T](helpSpec),
		listOption("-M --clusters=NAMES --cluster $SLURM_CLUSTERS", "Must be this cluster's name, or all.", clusters),
		option.Ignore[T]("-v --verbose", "There is nothing more to print."),
		option.Ignore[T]("--federation", noFederation),
		option.Ignore[T]("--local", noFederation),
		option.Ignore[T]("--sibling", noFederation),
		option.Refuse[T]("--json[=PARSER]", noJSON),
		option.Refuse[T]("--yaml[=PARSER]", noJSON),
	)
}

// reportStyle is the layout options of the accounting commands.
type reportStyle struct {
	column.Style
	noHeader bool
}

func styleOptions[T any](style func(*T) *reportStyle) option.Table[T] {
	parsable := func(trailing bool) func(*T, string) error {
		return func(to *T, _ string) error {
			style(to).Parsable, style(to).Trailing = true, trailing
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

func (m Manual) help() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n\nUsage: %s\n\nOptions:\n", m.Name, m.Summary, strings.TrimSpace(m.Name+" [OPTION...] "+m.Operands))
	others := map[option.Support][]string{}
	for _, o := range m.Options {
		if o.Support != option.Supported {
			others[o.Support] = append(others[o.Support], o.Name())
			continue
		}
		const margin = 32
		head := "  " + o.Synopsis()
		if o.Short == "" {
			head = "    " + head
		}
		if len(head) >= margin {
			fmt.Fprintln(&text, head)
			head = ""
		}
		text.WriteString(wrap(fmt.Sprintf("%-*s", margin, head), o.Help))
	}
	for _, support := range []option.Support{option.NoEffect, option.Refused} {
		if names := others[support]; len(names) > 0 {
			fmt.Fprintf(&text, "\nSlurm's other options, %s here:\n%s", strings.Replace(string(support), "no ", "without ", 1), wrap("  ", strings.Join(names, " ")))
		}
	}
	if m.Details != "" {
		fmt.Fprintf(&text, "\n%s", m.Details)
	}
	return text.String()
}

// wrap fills lines after head, and indents the later ones as far.
func wrap(head, words string) string {
	const width = 100
	var text strings.Builder
	line := head
	for word := range strings.FieldsSeq(words) {
		switch {
		case len(line) == len(head):
		case len(line)+len(word) >= width:
			text.WriteString(line + "\n")
			line = strings.Repeat(" ", len(head))
		default:
			line += " "
		}
		line += word
	}
	return text.String() + line + "\n"
}

// listFields is the part of a manual that names a command's fields.
func listFields[R any](title string, fields column.Fields[R]) string {
	var names []string
	for _, f := range fields {
		if f.Letter != 0 {
			f.Name += "(%" + string(f.Letter) + ")"
		}
		names = append(names, f.Name)
	}
	return title + ":\n" + wrap("  ", strings.Join(names, " "))
}
