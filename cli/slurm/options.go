package slurm

import (
	"fmt"
	"slices"

	"skerry/cli/slurm/option"
)

// readOptions applies a command's input variables and then its command line, and returns the operands.
func readOptions[T any](c *call, table option.Table[T], to *T) ([]string, error) {
	given, operands, err := table.Parse(c.args)
	if err != nil {
		return nil, err
	}
	// Lists add up, so a variable must yield to its option rather than go before it.
	inherited := slices.DeleteFunc(table.Environment(c.lookupEnv), func(v option.Setting[T]) bool {
		return slices.ContainsFunc(given, func(g option.Setting[T]) bool { return g.Option == v.Option })
	})
	return operands, option.Apply(to, append(inherited, given...))
}

func noOperands(operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected argument %.40q; --help lists the options", operands[0])
	}
	return nil
}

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

// listOption makes an option whose lists add up.
func listOption[T any](spec, help string, field func(*T) *[]string) option.Option[T] {
	return appendOption(spec, help, asList, field)
}

func appendOption[T, V any](spec, help string, parse func(string) ([]V, error), field func(*T) *[]V) option.Option[T] {
	return option.New(spec, help, func(to *T, text string) error {
		items, err := parse(text)
		*field(to) = append(*field(to), items...)
		return err
	})
}
