package slurm

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
)

// Manual describes one command, for man pages and shell completions.
type Manual struct {
	Name     string
	Summary  string // A phrase with no full stop.
	Operands string // What follows the options on a command line.
	Details  string // Further lines of plain text; may be empty.
	Options  []option.Description
}

// Manuals describes every command, in the order of Names.
func Manuals() []Manual {
	var manuals []Manual
	for _, c := range commands() {
		manuals = append(manuals, c.manual())
	}
	return manuals
}

func (c command) manual() Manual {
	m := Manual{Name: c.name, Summary: c.summary, Operands: c.operands, Options: c.options()}
	if c.details != nil {
		m.Details = c.details()
	}
	return m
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
