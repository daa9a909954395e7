package slurm

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
)

var update = flag.Bool("update", false, "rewrite the page of options")

func TestOptionsPage(t *testing.T) {
	slurmtest.CheckFile(t, "../../docs/slurm-options.md", optionsPage(), *update)
}

// optionsPage is the page of the manual that says what becomes of each of Slurm's options, in Markdown.
func optionsPage() string {
	var page strings.Builder
	page.WriteString(`# Slurm's options

Every option of Slurm's commands is **supported**, accepted with **no effect**, or **refused** with
a message that names it. A long option may be cut to any unique prefix. The command line beats input
variables, which beat the lines of a batch script.

This page is generated from the option tables: ` + "`go test ./cli/slurm -run OptionsPage -update`" + `.
`)
	cell := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`).Replace
	for _, m := range Manuals() {
		fmt.Fprintf(&page, "\n## %s\n\n%s%s.\n\n", m.Name, strings.ToUpper(m.Summary[:1]), m.Summary[1:])
		page.WriteString("| Option | Status | Meaning | Variables |\n|---|---|---|---|\n")
		for _, o := range m.Options {
			spellings := "`" + strings.ReplaceAll(o.Synopsis(), "|", `\|`) + "`"
			for _, other := range o.Long[min(1, len(o.Long)):] {
				spellings += ", `--" + other + "`"
			}
			fmt.Fprintf(&page, "| %s | %s | %s | %s |\n", spellings, o.Support, cell(o.Help), strings.Join(o.Env, " "))
		}
		if m.Details != "" {
			fmt.Fprintf(&page, "\n```text\n%s```\n", m.Details)
		}
	}
	return page.String()
}
