package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
)

// rankCommand is one line of a --multi-prog file.
type rankCommand struct {
	ranks job.Indexes // Nil for "*": every rank that no earlier line names.
	argv  []string
}

// readMultiProg returns what gives each rank its command, and how many ranks the file names.
func readMultiProg(path string, extra []string) (commandsFor func(tasks int) ([][]string, error), named int, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, 0, fmt.Errorf("--multi-prog: %w", err)
	}
	var lines []rankCommand
	continued := ""
	for number, line := range numberedLines(text + "\n\n") { // A blank line ends one that was continued.
		if start, goesOn := strings.CutSuffix(line, `\`); goesOn {
			continued += start
			continue
		}
		words, err := splitWords(continued + line)
		if continued = ""; err == nil && len(words) == 0 {
			continue
		}
		var c rankCommand
		if err == nil && words[0] != "*" {
			c.ranks, err = job.ParseIndexes(words[0])
		}
		if err != nil || len(words) < 2 {
			return nil, 0, fmt.Errorf("%s, line %d: write ranks and then a command, as in: 0-3,7 ./worker %%t", path, number)
		}
		if c.argv = slices.Concat(words[1:], extra); c.ranks != nil {
			named = max(named, c.ranks[len(c.ranks)-1].Last+1)
		}
		lines = append(lines, c)
	}
	return func(tasks int) ([][]string, error) { return dealCommands(path, lines, tasks) }, named, nil
}

func dealCommands(path string, lines []rankCommand, tasks int) ([][]string, error) {
	commands, offsets := make([][]string, tasks), make([]int, len(lines))
	for rank := range commands {
		at := slices.IndexFunc(lines, func(c rankCommand) bool { return c.ranks == nil || c.ranks.Has(rank) })
		if at < 0 {
			return nil, fmt.Errorf("%s has no command for rank %d; add a line for it or for *, or lower --ntasks", path, rank)
		}
		fill := strings.NewReplacer("%t", strconv.Itoa(rank), "%o", strconv.Itoa(offsets[at]))
		for _, word := range lines[at].argv {
			commands[rank] = append(commands[rank], fill.Replace(word))
		}
		offsets[at]++
	}
	return commands, nil
}
