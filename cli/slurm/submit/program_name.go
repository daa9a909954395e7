package submit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"skerry/cli/slurm/userfile"
)

// nameFromProgram is the name that a job or step of srun or salloc takes from the first word of its command.
//
// Everyone can read that name, so it must not hold a secret. That could happen when the first word is no program,
// but a whole command in quotes, or an assignment such as TOKEN=abc.
func nameFromProgram(commandName, firstWord, workDir string) (string, error) {
	end := strings.IndexAny(firstWord, "= \t\n")
	if end < 0 {
		return filepath.Base(firstWord), nil
	}
	workDir, err := userfile.ExpandHome(workDir)
	if err != nil {
		return "", fmt.Errorf("--chdir: %w", err)
	}
	if _, err := os.Stat(userfile.Resolve(workDir, firstWord)); err == nil {
		return filepath.Base(firstWord), nil
	}
	start := firstWord[:end]
	isAssignment := firstWord[end] == '=' && !strings.Contains(start, "/")
	switch {
	case isAssignment:
		return "", fmt.Errorf("%.40s=... sets a variable, and is no program; write it before %s, or after `%[2]s env`",
			start, commandName)
	case start == "":
		return commandName, nil
	}
	return filepath.Base(start), nil // The program may exist on the nodes alone, so this is no error.
}
