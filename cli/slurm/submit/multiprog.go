package submit

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
)

var errMultiProgSyntax = errors.New("write ranks and then a command, as in: 0-3,7 ./worker %t")

// multiProgFile is the file of srun --multi-prog. Each of its lines has ranks, or "*", and then their command.
type multiProgFile struct {
	path  string
	lines []*multiProgLine
	// extraArgs follow the arguments of every line.
	extraArgs []string
	// lineOfRank goes up to the highest rank that a line names. It is nil at the ranks that none names.
	// No rank may be named twice, so filling it takes at most job.MaxTasks writes, whatever the file says.
	lineOfRank []*multiProgLine
	// defaultLine is the one for "*", which stands for every rank that no other line names.
	defaultLine *multiProgLine
}

// multiProgLine is one command of the file. In its arguments, %t stands for a task's rank, and %o for the task's
// place among the ranks of the line.
type multiProgLine struct {
	number int
	argv   []string
}

// readMultiProg reads the file, and adds the extra arguments to each command.
func readMultiProg(path string, extraArgs []string) (*multiProgFile, error) {
	text, err := userfile.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("--multi-prog: %w", err)
	}
	file := &multiProgFile{path: path, extraArgs: extraArgs}
	for number, line := range joinedLines(text) {
		if err := file.addLine(number, line); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	if len(file.lines) == 0 {
		return nil, fmt.Errorf("%s has no command; %w", path, errMultiProgSyntax)
	}
	return file, nil
}

// joinedLines joins each line that ends in a backslash to the next, and yields it with the number of its first part.
func joinedLines(text string) iter.Seq2[int, string] {
	text += "\n\n" // The blank line ends a last line that has a backslash.
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		firstNumber := 1
		for number, line := range userfile.NumberedLines(text) {
			part, continues := cutContinuation(line)
			joined.WriteString(part)
			if continues {
				continue
			}
			if !yield(firstNumber, joined.String()) {
				return
			}
			firstNumber = number + 1
			joined.Reset()
		}
	}
}

// cutContinuation takes a last backslash off a line, unless it is escaped or belongs to a comment.
func cutContinuation(line string) (part string, continues bool) {
	trimmed := strings.TrimRightFunc(line, unicode.IsSpace)
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	_, comment, _ := parse.ShellWords(trimmed) // A quote that is open here may close on the next line.
	if backslashes%2 == 0 || comment != "" {
		return line, false
	}
	return strings.TrimSuffix(trimmed, `\`), true
}

func (f *multiProgFile) addLine(number int, text string) error {
	words, _, err := parse.ShellWords(text)
	if err != nil || len(words) == 0 {
		return err
	}
	ranks := words[0]
	if len(words) == 1 {
		return errMultiProgSyntax
	}
	if strings.HasSuffix(ranks, ",") {
		return errors.New("put no space in the list of ranks")
	}
	for _, word := range words {
		if err := parse.CheckQuotes(word); err != nil {
			return err
		}
	}
	line := &multiProgLine{number: number, argv: words[1:]}
	f.lines = append(f.lines, line)
	if ranks != "*" {
		return f.giveRanks(line, ranks)
	}
	if f.defaultLine != nil {
		return fmt.Errorf("* already has a command, on line %d; keep one", f.defaultLine.number)
	}
	f.defaultLine = line
	return nil
}

// giveRanks makes a line the one for each rank in a list such as "0-3,7".
func (f *multiProgFile) giveRanks(line *multiProgLine, list string) error {
	ranks, err := job.ParseIndexes(list)
	if errors.Is(err, job.ErrScattered) {
		return fmt.Errorf("the ranks need over %d ranges, which is the limit; use several lines", job.MaxIndexRanges)
	}
	if err != nil || len(ranks) == 0 {
		return errMultiProgSyntax
	}
	if ranks.Last() >= job.MaxTasks {
		return fmt.Errorf("a step has at most %d tasks, so there is no rank %d", job.MaxTasks, ranks.Last())
	}
	if missing := ranks.Last() + 1 - len(f.lineOfRank); missing > 0 {
		f.lineOfRank = append(f.lineOfRank, make([]*multiProgLine, missing)...)
	}
	for rank := range ranks.All() {
		if earlier := f.lineOfRank[rank]; earlier != nil {
			return fmt.Errorf("rank %d already has a command, on line %d; give each rank once", rank, earlier.number)
		}
		f.lineOfRank[rank] = line
	}
	return nil
}

// commandsFor gives each rank of a step its command. It also lists the numbers of the lines whose ranks are all past
// the step's last.
func (f *multiProgFile) commandsFor(tasks int) (commands [][]string, unusedLines []int, err error) {
	commands = make([][]string, tasks)
	size := 0
	uses := map[*multiProgLine]int{}
	for rank := range commands {
		line := f.defaultLine
		if rank < len(f.lineOfRank) && f.lineOfRank[rank] != nil {
			line = f.lineOfRank[rank]
		}
		if line == nil {
			const advice = "add a line for it or for *, or lower --ntasks"
			return nil, nil, fmt.Errorf("%s has no command for rank %d; %s", f.path, rank, advice)
		}
		commands[rank] = slices.Concat(line.argv, f.extraArgs)
		size += fillIn(commands[rank], rank, uses[line])
		if size > api.MaxRequest {
			const advice = "put the arguments in a script that reads $SLURM_PROCID"
			return nil, nil, fmt.Errorf("%s: the tasks' commands together take over %d bytes, which is the limit; %s",
				f.path, api.MaxRequest, advice)
		}
		uses[line]++
	}
	for _, line := range f.lines {
		if uses[line] == 0 && line != f.defaultLine {
			unusedLines = append(unusedLines, line.number)
		}
	}
	return commands, unusedLines, nil
}

// fillIn replaces %t and %o in a task's arguments. It returns the least that they then take in a request.
func fillIn(argv []string, rank, place int) (size int) {
	for i, arg := range argv {
		arg = strings.ReplaceAll(arg, "%t", strconv.Itoa(rank))
		argv[i] = strings.ReplaceAll(arg, "%o", strconv.Itoa(place))
		size += len(argv[i]) + 1
	}
	return size
}
