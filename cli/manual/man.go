package manual

// This file writes man pages, in roff with the macros of man(7).

import (
	"fmt"
	"strings"

	"skerry/cli/slurm"
	"skerry/cli/slurm/option"
	"skerry/node/api"
	"skerry/node/config"
)

// frontPage is skerry(1), which lists all commands.
func frontPage(summary string, ownCommands, slurmCommands []slurm.Manual) string {
	p := newPage("skerry", summary, "skerry COMMAND [OPTION...] [ARGUMENT...]")
	p.section("COMMANDS")
	p.text("Each has a page of its own, such as skerry-status(1).")
	for _, command := range ownCommands {
		p.item(command.Name, command.Summary)
	}
	p.section("SLURM'S COMMANDS")
	p.text("Run them as in `skerry sbatch`, or by their own names after `skerry install` or `skerry link`.")
	for _, command := range slurmCommands {
		p.item(command.Name, command.Summary)
	}
	p.section("FILES")
	p.item(config.DefaultPath, "The config file. With none, the node is a cluster of one.")
	p.item(config.DefaultStateDir, "This node's data.")
	p.item(api.DefaultSocket, "Where commands reach the daemon, unless $SKERRY_SOCKET names another socket.")
	return p.String()
}

// commandPage is the page of one command. The invocation is how it is typed, such as "sbatch" or "skerry sbatch".
func commandPage(invocation string, command slurm.Manual) string {
	name := strings.ReplaceAll(invocation, " ", "-")
	synopsis := strings.TrimSpace(invocation + " [OPTION...] " + command.Operands)
	p := newPage(name, command.Summary, synopsis)
	p.options("OPTIONS", optionsWith(option.Supported, command))
	p.options("OPTIONS WITH NO EFFECT", optionsWith(option.NoEffect, command))
	p.options("OPTIONS THAT ARE REFUSED", optionsWith(option.Refused, command))
	if command.Details != "" {
		p.section("NOTES")
		p.preformatted(command.Details)
	}
	p.section("SEE ALSO")
	p.text("skerry(1)")
	return p.String()
}

// optionsWith returns those of a command's options that have this kind of support.
func optionsWith(support option.Support, command slurm.Manual) []option.Description {
	var options []option.Description
	for _, opt := range command.Options {
		if opt.Support == support {
			options = append(options, opt)
		}
	}
	return options
}

// page is a man page that is being written.
type page struct{ strings.Builder }

func newPage(name, summary, synopsis string) *page {
	p := &page{}
	fmt.Fprintf(p, ".\\\" %s\n", Mark) // This is a comment in roff.
	fmt.Fprintf(p, ".TH %s 1 \"\" skerry\n", strings.ToUpper(name))
	p.WriteString(".nh\n")   // Hyphenation is off, since it would break the name of an option.
	p.WriteString(".ad l\n") // Lines are flush left.
	p.section("NAME")
	p.text(name + " - " + summary)
	p.section("SYNOPSIS")
	p.text(synopsis)
	return p
}

func (p *page) section(title string) { fmt.Fprintf(p, ".SH %s\n", title) }

// text adds running text. It escapes the characters that roff would obey or typeset, so that they can be copied.
func (p *page) text(text string) {
	escaper := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ".") {
			p.WriteString(`\&`) // A line that starts with a dot would be a request to roff.
		}
		fmt.Fprintln(p, escaper.Replace(strings.TrimSuffix(line, "\n")))
	}
}

// preformatted adds text whose lines stay as they are.
func (p *page) preformatted(text string) {
	p.WriteString(".nf\n")
	p.text(text)
	p.WriteString(".fi\n")
}

// item adds a paragraph with a heading in bold.
func (p *page) item(heading, text string) {
	p.WriteString(".TP\n.B\n")
	p.text(heading)
	p.text(text)
}

// options adds a section with these options, unless there are none.
func (p *page) options(title string, options []option.Description) {
	if len(options) == 0 {
		return
	}
	p.section(title)
	for _, opt := range options {
		p.item(opt.Synopsis(), opt.Help)
		if len(opt.Env) > 0 {
			p.text("Also set by $" + strings.Join(opt.Env, " or $") + ".")
		}
	}
}
