package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
)

// unknownCommand words the refusal of a name, with the nearest one if any is near.
func unknownCommand(root *cli.Command, name string) error {
	names := slurm.Names()
	for _, c := range root.VisibleCommands() {
		names = append(names, c.Name)
	}
	const longest = 40
	typed := strings.ToLower(name[:min(len(name), longest)])
	distance := func(known string) int {
		if len(typed) > 2 && strings.HasPrefix(known, typed) {
			return 0
		}
		return levenshtein.ComputeDistance(typed, known)
	}
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(2, len(typed)-1) {
		return fmt.Errorf("there is no command %.*q; did you mean `skerry %s`?", longest, name, nearest)
	}
	return fmt.Errorf("there is no command %.*q; `skerry help` lists them", longest, name)
}
