package command

import (
	"fmt"
	"path"
	"slices"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// ReadOptions applies a command's input variables and then its command line, and returns the operands.
func (inv *Invocation) ReadOptions(table option.Table) (operands []string, err error) {
	given, operands, err := table.Parse(inv.Args)
	if err != nil {
		return nil, err
	}
	// Lists add up, so a variable must be dropped if its option is given, and not merely be applied first.
	isOverridden := func(variable option.Setting) bool {
		return slices.ContainsFunc(given, func(s option.Setting) bool { return s.Option == variable.Option })
	}
	inherited := slices.DeleteFunc(table.Environment(inv.LookupEnv), isOverridden)
	return operands, option.Apply(append(inherited, given...))
}

// ReadOptionsWithoutOperands is ReadOptions for a command that takes no operands.
func (inv *Invocation) ReadOptionsWithoutOperands(table option.Table) error {
	operands, err := inv.ReadOptions(table)
	if err != nil {
		return err
	}
	return option.NoOperands(operands)
}

// HelpOptions are the options that every command has. The spec is "-h --help", or "--help" in the commands where -h
// means something else.
func HelpOptions(helpSpec string) option.Table {
	return option.Table{
		option.Func(helpSpec+" --usage", func(string) error { return errWantHelp }, "Print this help."),
		option.Func("-V --version", func(string) error { return errWantVersion },
			"Print the version of Slurm that skerry stands in for."),
	}
}

// PBSHelpOptions are HelpOptions for PBS's commands, in which -h and -V mean something else.
func PBSHelpOptions() option.Table {
	table := HelpOptions("--help")
	table[1].Short = ""
	return table
}

// QueryOptions are HelpOptions and the others that most commands which list things have in common.
func QueryOptions(helpSpec string, clusters *[]string) option.Table {
	const (
		noFederation = "There is one cluster and no federation."
		noJSON       = "squeue, sinfo, sacct, sshare, sdiag and scontrol have --json"
	)
	return append(HelpOptions(helpSpec),
		option.Append("-M --clusters=NAMES --cluster $SLURM_CLUSTERS", clusters, parse.List,
			"Must be this cluster's name, or all."),
		option.Ignore("-v --verbose", "There is nothing more to print."),
		option.Ignore("--federation", noFederation),
		option.Ignore("--local", noFederation),
		option.Ignore("--sibling", noFederation),
		option.Refuse("--json[=PARSER]", noJSON),
		option.Refuse("--yaml[=PARSER]", noJSON),
	)
}

// DataParser is the one shape of Slurm's JSON that skerry writes.
const DataParser = "data_parser/v0.0.41"

// JSONOption replaces the --json of QueryOptions, in a command that has a document.
func JSONOption(wanted *bool) option.Option {
	version := path.Base(DataParser)
	set := func(parser string) error {
		switch parser {
		case "", "latest", version, DataParser:
			*wanted = true
			return nil
		case "list":
			return errWantParsers
		}
		return fmt.Errorf("there is no data parser %.40q; write --json or --json=%s", parser, version)
	}
	return option.Func("--json[="+version+"]", set,
		"Print Slurm's JSON. Filters apply, and the options for columns and their order do not.")
}
