package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
)

// batchScript is a script as sbatch read it.
type batchScript struct {
	name    string // Its path, or the name that a job without one gets.
	text    string
	wrapped bool
}

func loadScript(c *call, wrap *string, operands []string) (s batchScript, err error) {
	switch {
	case wrap != nil && len(operands) > 0:
		return s, fmt.Errorf("--wrap takes the place of a script, but %.40q follows; quote the whole command", operands[0])
	case wrap != nil:
		return batchScript{name: "wrap", text: "#!/bin/sh\n" + *wrap + "\n", wrapped: true}, nil
	case len(operands) > 0 && operands[0] == ":":
		return s, errHeterogeneous
	case len(operands) == 0:
		s.name = "sbatch"
		s.text, err = readAll(c.stdin, "the script")
	case operands[0] == "/dev/stdin": // It cannot be opened again if it is a socket or another user's pipe.
		s.name = operands[0]
		s.text, err = readAll(c.stdin, "the script")
	default:
		s.name = operands[0]
		if s.text, err = readFile(s.name); errors.Is(err, fs.ErrNotExist) {
			if s.name, _ = exec.LookPath(s.name); s.name == "" {
				return s, fmt.Errorf("Unable to open file %s: it does not exist", operands[0])
			}
			s.text, err = readFile(s.name)
		}
	}
	if err != nil {
		return s, err
	}
	return s, s.check()
}

var errHeterogeneous = errors.New("heterogeneous jobs (hetjob, or : between options) are not supported; submit one job for each part, or use srun --multi-prog")

func (s batchScript) check() error {
	switch {
	case strings.TrimSpace(s.text) == "":
		return errors.New("Batch script is empty!")
	case strings.HasPrefix(s.text, "\xff\xfe"), strings.HasPrefix(s.text, "\xfe\xff"):
		return errors.New("the script is saved as UTF-16; save it as UTF-8, or run dos2unix on it")
	case strings.HasPrefix(s.text, byteOrderMark):
		return errors.New("the script starts with a byte-order mark, which hides its #! line; save it as UTF-8 without one, or run dos2unix on it")
	case strings.Contains(s.text, "\x00"):
		return errors.New("this is a binary file, not a batch script; run a program with --wrap")
	case strings.Contains(s.text, "\r\n"):
		return errors.New(`Batch script contains DOS line breaks (\r\n); run dos2unix on it, or sed -i 's/\r$//'`)
	case strings.Contains(s.text, "\r") && !strings.Contains(s.text, "\n"):
		return errors.New(`the script's lines end in \r; convert it with tr '\r' '\n'`)
	case !strings.HasPrefix(s.text, "#!"):
		return errors.New("This does not look like a batch script. Its first line must start with #! and name an interpreter, as in #!/bin/bash")
	}
	return nil
}

// directives reads the #SBATCH lines before the first command, and those of PBS and LSF.
func (s batchScript) directives(c *call, table option.Table[order], ignorePBS bool) (sbatchLines, pbsLines []option.Setting[order], err error) {
	if s.wrapped {
		return nil, nil, nil
	}
	var errPBS error
	pbs, firstCommand := &pbsReader{}, 0
	for number, line := range numberedLines(s.text) {
		trimmed := strings.TrimSpace(line)
		marker, rest := cutMarker(trimmed)
		switch {
		case trimmed != "" && trimmed[0] != '#' && firstCommand == 0:
			firstCommand = number
		case marker == "#SBATCH" && firstCommand > 0:
			c.hint("warning: line %d is ignored: #SBATCH lines must come before the first command, on line %d", number, firstCommand)
		case marker == "#SBATCH" && line[0] != '#':
			c.hint("warning: line %d is ignored: #SBATCH must be at the very start of its line", number)
		case marker == "#SBATCH":
			settings, err := readDirective(table, number, rest, nil)
			if err != nil {
				return nil, nil, err
			}
			sbatchLines = append(sbatchLines, settings...)
		case marker != "" && firstCommand == 0 && line[0] == '#' && errPBS == nil:
			translate := pbs.translate
			if marker == "#BSUB" {
				translate = translateBSUB
			}
			var settings []option.Setting[order]
			settings, errPBS = readDirective(table, number, rest, translate)
			pbsLines = append(pbsLines, settings...)
		}
	}
	if ignorePBS || slices.ContainsFunc(sbatchLines, func(s option.Setting[order]) bool { return s.Name() == "--ignore-pbs" }) {
		return sbatchLines, nil, nil
	}
	if errPBS != nil {
		return nil, nil, fmt.Errorf("%w (--ignore-pbs skips #PBS and #BSUB lines)", errPBS)
	}
	if pbs.joined {
		pbsLines = slices.DeleteFunc(pbsLines, func(s option.Setting[order]) bool { return s.Name() == "--error" })
	}
	return sbatchLines, pbsLines, nil
}

func cutMarker(line string) (marker, rest string) {
	if rest, found := strings.CutPrefix(line, "#SBATCH"); found {
		return "#SBATCH", rest
	}
	for _, marker := range []string{"#SLURM", "#PBS", "#BSUB"} { // These also start remarks, such as "#SLURM options".
		if rest, found := strings.CutPrefix(line, marker); found && strings.HasPrefix(strings.TrimSpace(rest), "-") {
			return strings.Replace(marker, "#SLURM", "#SBATCH", 1), rest
		}
	}
	return "", ""
}

// typesetMarks are what web pages and word processors make of hyphens and quotes.
const typesetMarks = "\u2010\u2011\u2013\u2014\u2212\u2018\u2019\u201c\u201d"

// readDirective reads one line's options, after translating them if they are another system's.
func readDirective(table option.Table[order], number int, line string, translate func([]string) ([]string, error)) ([]option.Setting[order], error) {
	fail := func(err error) ([]option.Setting[order], error) {
		return nil, fmt.Errorf("line %d of the script: %w", number, err)
	}
	words, err := splitWords(strings.TrimSuffix(line, ` \`)) // No shell continues a remark, but people try.
	if err == nil && translate != nil {
		words, err = translate(words)
	}
	if err != nil {
		return fail(err)
	}
	settings, stray, err := table.Parse(words)
	switch {
	case err != nil:
		return fail(err)
	case slices.Contains(stray, "hetjob") || slices.Contains(stray, "packjob"):
		return fail(errHeterogeneous)
	case len(stray) > 0 && strings.ContainsAny(strings.Join(stray, ""), typesetMarks):
		return fail(fmt.Errorf(`Invalid directive: %+.40q is not an option; the line has a typeset dash or quote, as from a web page, so retype it with - and "`, stray[0]))
	case len(stray) > 0:
		return fail(fmt.Errorf("Invalid directive: %+.40q is not an option; quote a value that holds spaces, and put none around =", stray[0]))
	}
	for i := range settings {
		settings[i].Source = fmt.Sprintf("line %d of the script: %s", number, settings[i].Source)
	}
	return settings, nil
}
