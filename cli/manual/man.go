package manual

import (
	"fmt"
	"strings"

	"skerry/cli/slurm"
	"skerry/cli/slurm/option"
	"skerry/node/api"
	"skerry/node/config"
)

// page is a man page in the making.
type page struct{ strings.Builder }

func newPage(name, summary, synopsis string) *page {
	p := &page{}
	// No hyphenation, which would break an option's name.
	fmt.Fprintf(p, ".\\\" %s\n.TH %s 1 \"\" skerry\n.nh\n.ad l\n", Mark, strings.ToUpper(name))
	p.section("NAME")
	p.text(name + " - " + summary)
	p.section("SYNOPSIS")
	p.text(synopsis)
	return p
}

func (p *page) section(title string) { fmt.Fprintf(p, ".SH %s\n", title) }

func (p *page) text(text string) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ".") {
			p.WriteString(`\&`)
		}
		fmt.Fprintln(p, escape.Replace(strings.TrimSuffix(line, "\n")))
	}
}

func (p *page) item(head, text string) {
	p.WriteString(".TP\n.B\n")
	p.text(head)
	p.text(text)
}

func frontPage(summary string, own, borrowed []slurm.Manual) string {
	p := newPage("skerry", summary, "skerry COMMAND [OPTION...] [ARGUMENT...]")
	p.section("COMMANDS")
	p.text("Each has a page of its own, such as skerry-status(1).")
	for _, m := range own {
		p.item(m.Name, m.Summary)
	}
	p.section("SLURM'S COMMANDS")
	p.text("Run them as in `skerry sbatch`, or by their own names after `skerry install` or `skerry link`.")
	for _, m := range borrowed {
		p.item(m.Name, m.Summary)
	}
	p.section("FILES")
	p.item(config.DefaultPath, "The config file. With none, the node is a cluster of one.")
	p.item(config.DefaultStateDir, "This node's data.")
	p.item(api.DefaultSocket, "Where commands reach the daemon, unless $SKERRY_SOCKET names another socket.")
	return p.String()
}

func commandPage(invocation string, m slurm.Manual) string {
	p := newPage(strings.ReplaceAll(invocation, " ", "-"), m.Summary, strings.TrimSpace(invocation+" [OPTION...] "+m.Operands))
	for _, group := range []struct {
		support option.Support
		title   string
	}{{option.Supported, "OPTIONS"}, {option.NoEffect, "OPTIONS WITH NO EFFECT"}, {option.Refused, "OPTIONS THAT ARE REFUSED"}} {
		for _, o := range m.Options {
			if o.Support != group.support {
				continue
			}
			if group.title != "" {
				p.section(group.title)
				group.title = ""
			}
			p.item(o.Synopsis(), o.Help)
			if len(o.Env) > 0 {
				p.text("Also set by $" + strings.Join(o.Env, " or $") + ".")
			}
		}
	}
	if m.Details != "" {
		p.section("NOTES")
		p.WriteString(".nf\n")
		p.text(m.Details)
		p.WriteString(".fi\n")
	}
	p.section("SEE ALSO")
	p.text("skerry(1)")
	return p.String()
}
