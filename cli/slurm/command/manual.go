package command

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
)

const (
	helpWidth = 100
	// helpIndent is the column in which the text about each option starts.
	helpIndent = 32
)

// Manual describes one command, for --help, man pages and shell completions.
type Manual struct {
	Name     string
	Summary  string // Summary is a phrase with no full stop.
	Operands string // Operands shows what follows the options on a command line.
	Details  string // Details is further lines of plain text, and may be empty.
	Options  []option.Description
}

// Manual builds the command's tables, and describes it.
func (c Command) Manual() Manual {
	manual := Manual{Name: c.Name, Summary: c.Summary, Operands: c.Operands, Options: c.Options().Describe()}
	if c.Details != nil {
		manual.Details = c.Details()
	}
	return manual
}

// help is the text of --help. It explains the supported options, and only names the others.
func (m Manual) help() string {
	var text strings.Builder
	usage := strings.TrimSpace(m.Name + " [OPTION...] " + m.Operands)
	fmt.Fprintf(&text, "%s: %s\n\nUsage: %s\n\nOptions:\n", m.Name, m.Summary, usage)
	var ignored, refused []string
	for _, o := range m.Options {
		switch o.Support {
		case option.Supported:
			text.WriteString(optionHelp(o))
		case option.NoEffect:
			ignored = append(ignored, o.Name())
		case option.Refused:
			refused = append(refused, o.Name())
		}
	}
	if len(ignored) > 0 {
		text.WriteString("\n" + HelpList("Other options, without effect here", strings.Join(ignored, " ")))
	}
	if len(refused) > 0 {
		text.WriteString("\n" + HelpList("Other options, refused here", strings.Join(refused, " ")))
	}
	if m.Details != "" {
		text.WriteString("\n" + m.Details)
	}
	return text.String()
}

func optionHelp(o option.Description) string {
	synopsis := "  " + o.Synopsis()
	if o.Short == "" {
		synopsis = "    " + synopsis // This lines the long names up.
	}
	if len(synopsis) >= helpIndent {
		return synopsis + "\n" + wrap(strings.Repeat(" ", helpIndent), o.Help)
	}
	return wrap(fmt.Sprintf("%-*s", helpIndent, synopsis), o.Help)
}

// HelpList is a part of a manual that has a title, and under it names that are separated by spaces.
func HelpList(title, names string) string { return title + ":\n" + wrap("  ", names) }

// HelpFields is the part of a manual that names a command's fields, each with its letter if it has one.
func HelpFields[R any](title string, fields column.Fields[R]) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
		if field.Letter != 0 {
			names[i] += "(%" + string(field.Letter) + ")"
		}
	}
	return HelpList(title, strings.Join(names, " "))
}

// wrap fills lines with words. The first line starts with head, and the others are indented as far.
func wrap(head, words string) string {
	var text strings.Builder
	line := head
	for word := range strings.FieldsSeq(words) {
		isFirstWord := len(line) == len(head)
		switch {
		case isFirstWord:
			line += word
		case len(line)+len(word) >= helpWidth:
			text.WriteString(line + "\n")
			line = strings.Repeat(" ", len(head)) + word
		default:
			line += " " + word
		}
	}
	return text.String() + line + "\n"
}
