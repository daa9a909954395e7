package submit

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/submit/directive"
	"skerry/cli/slurm/userfile"
	"skerry/internal/textfile"
)

// batchScript is a script as sbatch read it.
type batchScript struct {
	name      string // The name is the script's path or, if it has none, the name that its job gets.
	text      string
	args      []string
	isOperand bool // The command line named it.
	isWrapped bool // It was made from --wrap.
	isPiped   bool // It came on the standard input.
}

// loadScript gets the script from --wrap, from the file that the first operand names, or from the standard input.
func loadScript(inv *command.Invocation, wrap *string, operands []string) (batchScript, error) {
	hasOperands := len(operands) > 0
	switch {
	case wrap != nil && hasOperands:
		return batchScript{}, fmt.Errorf("--wrap takes the place of a script, but %.40q follows; "+
			"quote the whole command", operands[0])
	case wrap != nil:
		return batchScript{name: "wrap", text: "#!/bin/sh\n" + *wrap + "\n", isWrapped: true}, nil
	case hasOperands && operands[0] == ":":
		return batchScript{}, directive.ErrHeterogeneous
	}
	script, err := readScript(inv, operands)
	if err != nil {
		return batchScript{}, err
	}
	script.text, err = undoWindowsEncoding(script.text)
	if err != nil {
		return batchScript{}, err
	}
	if err := checkFirstLine(script.text); err != nil {
		return batchScript{}, err
	}
	if number := firstDOSLine(script.text); number > 0 {
		inv.Warnf(`line %d of the script ends in \r\n, and its first line does not, so the \r stays; `+
			"unless that is data, run dos2unix on it", number)
	}
	return script, nil
}

func readScript(inv *command.Invocation, operands []string) (script batchScript, err error) {
	script.name = "sbatch"
	if len(operands) > 0 {
		script = batchScript{name: operands[0], args: operands[1:], isOperand: true}
	}
	// The path /dev/stdin cannot be opened if the input is a socket or another user's pipe.
	script.isPiped = !script.isOperand || script.name == "/dev/stdin"
	if script.isPiped {
		script.text, err = userfile.ReadAll(inv.Stdin, "the script")
		return script, err
	}
	script.text, err = userfile.Read(script.name)
	if !errors.Is(err, fs.ErrNotExist) {
		return script, err
	}
	onPath, _ := exec.LookPath(script.name) // Slurm also looks for a script on $PATH.
	if onPath == "" {
		return script, fmt.Errorf("Unable to open file %s: it does not exist", script.name)
	}
	script.name = onPath
	script.text, err = userfile.Read(onPath)
	return script, err
}

// undoWindowsEncoding decodes UTF-16, and converts DOS line ends. It judges the line ends by the first line alone,
// since later ones may be binary data.
func undoWindowsEncoding(data string) (string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return "", err
	}
	firstLine, _, _ := strings.Cut(text, "\n")
	if strings.HasSuffix(firstLine, "\r") {
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n").Replace(text)
	}
	return text, nil
}

// cutBlankLines parts the blank lines at the top of a text from the rest.
func cutBlankLines(text string) (blank, rest string) {
	spaces := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	end := strings.LastIndexByte(text[:spaces], '\n') + 1
	return text[:end], text[end:]
}

// checkFirstLine refuses a script that the kernel would not run, and says why.
func checkFirstLine(script string) error {
	_, text := cutBlankLines(script)
	firstLine, _, endsInNewline := strings.Cut(text, "\n")
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("Batch script is empty!")
	case strings.Contains(firstLine, "\x00"):
		return errors.New("this is a binary file, not a batch script; run a program with --wrap, or save text as UTF-8")
	case endsInNewline && strings.HasSuffix(firstLine, "\r"):
		return errors.New(`Batch script contains DOS line breaks (\r\n) among others; run dos2unix on it`)
	case strings.Contains(firstLine, "\r"):
		return errors.New(`the script's lines end in \r; convert it with tr '\r' '\n'`)
	case !strings.HasPrefix(firstLine, "#!"):
		return errors.New("This does not look like a batch script. " +
			"Its first line must start with #! and name an interpreter, as in #!/bin/bash")
	}
	return nil
}

// firstDOSLine gives the number of the first line that ends in \r\n, or 0. It stops where binary data begins.
func firstDOSLine(script string) int {
	number := 0
	for line := range strings.Lines(script) {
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

// runnableText moves the #! line above any blank ones, where the kernel looks for it.
// Every later line keeps its number and its offset, by which a script may find its data.
func (s batchScript) runnableText() string {
	blank, text := cutBlankLines(s.text)
	if blank == "" {
		return text
	}
	firstLine, rest, _ := strings.Cut(text, "\n")
	return firstLine + "\n" + blank + rest
}

// sources lists the file that the script was read from, if any, so that the job's output does not replace it.
func (s batchScript) sources(submitDir string) []userfile.Source {
	const role = "the script itself"
	switch {
	case s.isWrapped:
		return nil
	case s.isPiped:
		return []userfile.Source{{Role: role, Path: "/dev/stdin"}}
	}
	return []userfile.Source{{Role: role, Path: userfile.Resolve(submitDir, s.name)}}
}
