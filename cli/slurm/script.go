package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/internal/textfile"
)

// batchScript is a script as sbatch read it.
type batchScript struct {
	name    string // Its path, or the name that a job without one gets.
	text    string
	wrapped bool
	piped   bool // It came on the standard input.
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
		s.piped = true
		s.text, err = readAll(c.stdin, "the script")
	case operands[0] == "/dev/stdin": // It cannot be opened again if it is a socket or another user's pipe.
		s.name = operands[0]
		s.piped = true
		s.text, err = readAll(c.stdin, "the script")
	default:
		s.name = operands[0]
		s.text, err = readFile(s.name)
		if errors.Is(err, fs.ErrNotExist) {
			s.name, _ = exec.LookPath(s.name)
			if s.name == "" {
				return s, fmt.Errorf("Unable to open file %s: it does not exist", operands[0])
			}
			s.text, err = readFile(s.name)
		}
	}
	if err != nil {
		return s, err
	}
	s.text, err = undoWindows(s.text)
	if err != nil {
		return s, err
	}
	if err := s.check(); err != nil {
		return s, err
	}
	if number := s.firstDOSLine(); number > 0 {
		c.warn(`line %d of the script ends in \r\n, and its first line does not, so the \r stays; `+
			"unless that is data, run dos2unix on it", number)
	}
	return s, nil
}

var errHeterogeneous = errors.New("heterogeneous jobs (hetjob, or : between options) are not supported; " +
	"submit one job for each part, or use srun --multi-prog")

// undoWindows goes by the first line alone, since later ones may be binary data.
func undoWindows(data string) (string, error) {
	text, err := textfile.Decode(data)
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n").Replace(text)
	}
	return text, err
}

// cutBlankLines parts the blank lines at the top of a text from the rest.
func cutBlankLines(text string) (blank, rest string) {
	spaces := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	end := strings.LastIndexByte(text[:spaces], '\n') + 1
	return text[:end], text[end:]
}

func (s batchScript) check() error {
	_, text := cutBlankLines(s.text)
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("Batch script is empty!")
	case strings.Contains(first, "\x00"):
		return errors.New("this is a binary file, not a batch script; run a program with --wrap, or save text as UTF-8")
	case strings.HasPrefix(text[len(first):], "\n") && strings.HasSuffix(first, "\r"):
		return errors.New(`Batch script contains DOS line breaks (\r\n) among others; run dos2unix on it`)
	case strings.Contains(first, "\r"):
		return errors.New(`the script's lines end in \r; convert it with tr '\r' '\n'`)
	case !strings.HasPrefix(first, "#!"):
		return errors.New("This does not look like a batch script. " +
			"Its first line must start with #! and name an interpreter, as in #!/bin/bash")
	}
	return nil
}

// firstDOSLine finds a line of text that still ends in \r\n, or gives 0. It stops where binary data begins.
func (s batchScript) firstDOSLine() int {
	number := 0
	for line := range strings.Lines(s.text) {
		number++
		if strings.Contains(line, "\x00") || !utf8.ValidString(line) {
			break
		}
		if strings.HasSuffix(line, "\r\n") {
			return number
		}
	}
	return 0
}

// runnable moves the #! line above any blank ones, where the kernel looks for it.
// Every later line keeps its number and its offset, by which a script may find its data.
func (s batchScript) runnable() string {
	blank, text := cutBlankLines(s.text)
	if blank == "" {
		return text
	}
	first, rest, _ := strings.Cut(text, "\n")
	return first + "\n" + blank + rest
}
