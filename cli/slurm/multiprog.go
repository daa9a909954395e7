package slurm

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"skerry/job"
)

// multiProg is the file of --multi-prog.
type multiProg struct {
	path   string
	lines  []*rankCommand
	byRank []*rankCommand // Up to the highest rank that a line names. The others are nil.
	rest   *rankCommand   // The line for "*": every rank that no other line names.
}

// rankCommand is one line of the file.
type rankCommand struct {
	number int
	argv   []string
}

// readMultiProg reads the file, and adds the extra arguments to each command.
func readMultiProg(path string, extra []string) (*multiProg, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("--multi-prog: %w", err)
	}
	m := &multiProg{path: path}
	for number, line := range joinedLines(text) {
		if err := m.add(number, line, extra); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	if len(m.lines) == 0 {
		return nil, fmt.Errorf("%s has no command; %w", path, errRankLine)
	}
	return m, nil
}

// joinedLines joins each line that ends in a backslash to the next, and gives the number of the first.
func joinedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		first := 1
		for number, line := range numberedLines(text + "\n\n") { // A blank line ends one that was continued.
			start, goesOn := cutContinuation(line)
			joined.WriteString(start)
			if goesOn {
				continue
			}
			if !yield(first, joined.String()) {
				return
			}
			first = number + 1
			joined.Reset()
		}
	}
}

// cutContinuation takes off a last backslash, unless it is escaped or belongs to a remark.
func cutContinuation(line string) (start string, goesOn bool) {
	trimmed := strings.TrimRightFunc(line, unicode.IsSpace)
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	_, remark, _ := scanWords(trimmed, atWordStart) // An open quote may close on the next line.
	if backslashes%2 == 0 || remark != "" {
		return line, false
	}
	return strings.TrimSuffix(trimmed, `\`), true
}

var errRankLine = errors.New("write ranks and then a command, as in: 0-3,7 ./worker %t")

func (m *multiProg) add(number int, line string, extra []string) error {
	words, err := splitWords(line)
	switch {
	case err != nil || len(words) == 0:
		return err
	case len(words) == 1:
		return errRankLine
	case strings.HasSuffix(words[0], ","):
		return errors.New("put no space in the list of ranks")
	}
	for _, word := range words {
		if err := checkQuotes(word); err != nil {
			return err
		}
	}
	command := &rankCommand{number: number, argv: slices.Concat(words[1:], extra)}
	m.lines = append(m.lines, command)
	if words[0] != "*" {
		return m.assign(words[0], command)
	}
	if m.rest != nil {
		return fmt.Errorf("* already has a command, on line %d; keep one", m.rest.number)
	}
	m.rest = command
	return nil
}

func (m *multiProg) assign(list string, command *rankCommand) error {
	ranks, err := job.ParseIndexes(list)
	if err != nil || len(ranks) == 0 {
		return errRankLine
	}
	for rank := range ranks.All() {
		if rank >= job.MaxTasks {
			return fmt.Errorf("a step has at most %d tasks, so there is no rank %d", job.MaxTasks, rank)
		}
		for len(m.byRank) <= rank {
			m.byRank = append(m.byRank, nil)
		}
		if earlier := m.byRank[rank]; earlier != nil {
			return fmt.Errorf("rank %d already has a command, on line %d; give each rank once", rank, earlier.number)
		}
		m.byRank[rank] = command
	}
	return nil
}

// deal gives each rank its command. It also lists the numbers of the lines whose ranks are all past the last.
func (m *multiProg) deal(tasks int) (commands [][]string, unused []int, err error) {
	commands = make([][]string, tasks)
	offsets := map[*rankCommand]int{}
	for rank := range commands {
		command := m.rest
		if rank < len(m.byRank) && m.byRank[rank] != nil {
			command = m.byRank[rank]
		}
		if command == nil {
			const advice = "add a line for it or for *, or lower --ntasks"
			return nil, nil, fmt.Errorf("%s has no command for rank %d; %s", m.path, rank, advice)
		}
		fill := strings.NewReplacer("%t", strconv.Itoa(rank), "%o", strconv.Itoa(offsets[command]))
		for _, word := range command.argv {
			commands[rank] = append(commands[rank], fill.Replace(word))
		}
		offsets[command]++
	}
	for _, command := range m.lines {
		if offsets[command] == 0 && command != m.rest {
			unused = append(unused, command.number)
		}
	}
	return commands, unused, nil
}

// dealer is deal for attend, which learns the number of tasks.
func (m *multiProg) dealer(c *call) func(tasks int) ([][]string, error) {
	return func(tasks int) ([][]string, error) {
		commands, unused, err := m.deal(tasks)
		if len(unused) > 0 {
			c.warn("%s, line %.60s: not run, since the step has only %s; raise --ntasks",
				m.path, job.Spans(unused), job.Counted(tasks, "task"))
		}
		return commands, err
	}
}
