package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
)

const (
	// maxTypedName is how much of an unknown name is compared and quoted.
	maxTypedName = 40
	// minPrefix is how many letters it takes for the start of a command's name to count as that command.
	minPrefix = 3
	// maxTypos is by how many letters a name may differ from the command that is suggested for it.
	maxTypos = 2
)

// unknownCommandError words the refusal of a name, and suggests the nearest command if any is near.
func unknownCommandError(root *cli.Command, name string) error {
	if why := slurm.WhyAbsent(name); why != "" {
		return errors.New(why)
	}
	known := slurm.Names()
	for _, command := range root.VisibleCommands() {
		known = append(known, command.Name)
	}
	if nearest, isNear := nearestName(name, known); isNear {
		return fmt.Errorf("there is no command %.*q; did you mean `skerry %s`?", maxTypedName, name, nearest)
	}
	return fmt.Errorf("there is no command %.*q; `skerry help` lists them", maxTypedName, name)
}

func nearestName(name string, known []string) (nearest string, isNear bool) {
	typed := strings.ToLower(name[:min(len(name), maxTypedName)])
	distance := func(candidate string) int {
		if len(typed) >= minPrefix && strings.HasPrefix(candidate, typed) {
			return 0
		}
		return levenshtein.ComputeDistance(typed, candidate)
	}
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	typos := distance(nearest)
	return nearest, typos <= maxTypos && typos < len(typed) // At least one typed letter must be right.
}
