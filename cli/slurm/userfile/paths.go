package userfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"skerry/job"
)

const patternAdvice = "write ~ for your home, %u for your name, %j for the job's id and %a for its index"

// Resolve makes path absolute, starting from dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// IsDirectory reports whether path names a directory. A relative one starts from base, and either may start with "~".
func IsDirectory(base, path string) bool {
	// A home that cannot be found is reported when the request's paths are expanded.
	base, _ = ExpandHome(base)
	path, _ = ExpandHome(path)
	info, err := os.Stat(Resolve(base, path))
	return err == nil && info.IsDir()
}

// ExpandPaths expands "~" in a request's working directory and files, and makes the working directory absolute.
// It refuses a directory that only a shell could have expanded, since a job's missing directories are made for it.
// A file's name of that kind does less harm, and only gets a warning.
func ExpandPaths(request *job.Request, warn func(format string, args ...any)) error {
	dir, err := ExpandHome(request.WorkDir)
	if err != nil {
		return fmt.Errorf("--chdir: %w", err)
	}
	if err := CheckShellNotation(request.SubmitDir, dir); err != nil {
		return fmt.Errorf("--chdir: %w", err)
	}
	request.WorkDir = Resolve(request.SubmitDir, dir)

	files := []struct {
		option  string
		pattern *string
	}{
		{"--input", &request.Files.Stdin},
		{"--output", &request.Files.Stdout},
		{"--error", &request.Files.Stderr},
	}
	for _, file := range files {
		expanded, name, err := expandPattern(request, *file.pattern)
		if err != nil {
			return fmt.Errorf("%s: %w", file.option, err)
		}
		if strings.ContainsAny(name, "$`") {
			warn("%s: no shell expands %.60q, so that is the file's name; %s", file.option, name, patternAdvice)
		}
		*file.pattern = expanded
	}
	return nil
}

// expandPattern expands "~" in the pattern of one of a request's files. It also returns the part of the pattern that
// names the file within its directory.
func expandPattern(request *job.Request, pattern string) (expanded, name string, err error) {
	home, rest, err := cutHome(pattern)
	if err != nil {
		return "", "", err
	}
	dir, name := filepath.Split(rest)
	if err := checkShellNotation(request.WorkDir, home+dir, strings.NewReplacer("%x", request.Name)); err != nil {
		return "", "", err
	}
	// A % in the home directory's name must not start a pattern such as %j.
	return strings.ReplaceAll(home, "%", "%%") + rest, name, nil
}

// CheckShellNotation refuses a directory whose path is in a shell's notation, such as "$HOME/logs", unless one of
// that very name exists. A relative path starts from base.
func CheckShellNotation(base, dir string) error {
	return checkShellNotation(base, dir, strings.NewReplacer())
}

// checkShellNotation is CheckShellNotation for a pattern, into which fill puts the job's name. What that name holds
// is no notation, except for a leading "~": a user who tries to remove a directory called that endangers their home.
func checkShellNotation(base, dir string, fill *strings.Replacer) error {
	elements := strings.Split(dir, "/")
	for i, element := range elements {
		isHome := i == 0 && strings.HasPrefix(fill.Replace(element), "~")
		if !isHome && !isShellNotation(element) {
			continue
		}
		path := fill.Replace(strings.Join(elements[:i+1], "/"))
		if _, err := os.Stat(Resolve(base, path)); err != nil {
			return fmt.Errorf("no shell expands %.60q here, and there is no such directory; %s",
				fill.Replace(element), patternAdvice)
		}
	}
	return nil
}

// isShellNotation reports whether a part of a path holds a list in braces, a variable or a glob.
func isShellNotation(element string) bool {
	isBraceList := strings.Contains(element, "{") && strings.Contains(element, ",")
	return isBraceList || strings.ContainsAny(element, "$`*?")
}

// CheckLiteral is for a path from a user whose home and files are out of reach. It refuses a leading "~", and a
// directory in a shell's notation. [CheckShellNotation] looks at no file for one that passes.
func CheckLiteral(path string) error {
	dir, _ := filepath.Split(path)
	if strings.HasPrefix(path, "~") || slices.ContainsFunc(strings.Split(dir, "/"), isShellNotation) {
		return fmt.Errorf("no shell expands %.60q here; write the path in full", path)
	}
	return nil
}
