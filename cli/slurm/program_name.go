package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// programName is the name that a job or step takes from its program. Everyone can read
// it, so it refuses a first word that is no program, and may hold a secret.
func programName(command, program, dir string) (string, error) {
	if !strings.ContainsAny(program, "= \t\n") {
		return filepath.Base(program), nil
	}
	dir, err := expandHome(dir)
	if err != nil {
		return "", fmt.Errorf("--chdir: %w", err)
	}
	if _, err := os.Stat(resolve(dir, program)); err == nil {
		return filepath.Base(program), nil
	}
	start := program[:strings.IndexAny(program, "= \t\n")]
	isAssignment := program[len(start)] == '='
	switch {
	case isAssignment && !strings.Contains(start, "/"):
		const form = "%.40s=... sets a variable, and is no program; write it before %s, or after `%[2]s env`"
		return "", fmt.Errorf(form, start, command)
	case start == "":
		return command, nil
	}
	return filepath.Base(start), nil // It may exist on the nodes alone.
}
