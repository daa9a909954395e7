package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"skerry/job"
)

// expandHome reads a leading "~" or "~user" as a shell does. No shell sees a directive, or what follows "--output=".
func expandHome(path string) (string, error) {
	home, rest, err := cutHome(path)
	return home + rest, err
}

// cutHome returns the directory that a path's leading "~" stands for, if it has one, and the rest of the path.
func cutHome(path string) (home, rest string, err error) {
	if !strings.HasPrefix(path, "~") {
		return "", path, nil
	}
	first, _, _ := strings.Cut(path, "/")
	user := first[1:]
	rest = path[len(first):]
	if user == "" && os.Getenv("HOME") != "" {
		return os.Getenv("HOME"), rest, nil
	}
	if user == "" {
		user = itoa(os.Getuid())
	}
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	fields, err := passwdEntry(ctx, user)
	if err == nil && fields[5] == "" {
		err = errors.New("the account has none")
	}
	if err != nil {
		const advice = "write the path in full, or put ./ before a name that starts with ~"
		return "", "", fmt.Errorf("cannot tell which home directory %.40q means (%w); %s", first, err, advice)
	}
	return fields[5], rest, nil
}

// settlePaths expands "~" in a request's working directory and files, and makes the first absolute.
// It refuses a directory that only a shell could have expanded, since a job's missing directories are made.
func (c *call) settlePaths(r *job.Request) error {
	dir, err := expandHome(r.WorkDir)
	if err != nil {
		return fmt.Errorf("--chdir: %w", err)
	}
	if err := checkUnexpanded(r.SubmitDir, dir); err != nil {
		return fmt.Errorf("--chdir: %w", err)
	}
	r.WorkDir = resolve(r.SubmitDir, dir)
	for _, file := range []struct {
		option  string
		pattern *string
	}{{"--input", &r.Files.Stdin}, {"--output", &r.Files.Stdout}, {"--error", &r.Files.Stderr}} {
		if err := c.settlePattern(r, file.option, file.pattern); err != nil {
			return fmt.Errorf("%s: %w", file.option, err)
		}
	}
	return nil
}

func (c *call) settlePattern(r *job.Request, option string, pattern *string) error {
	home, rest, err := cutHome(*pattern)
	if err != nil {
		return err
	}
	dir, name := filepath.Split(rest)
	if home != "" {
		dir = home + dir
	}
	if err := checkUnexpanded(r.WorkDir, dir, "%x", r.Name); err != nil {
		return err
	}
	if strings.ContainsAny(name, "$`") {
		c.warn("%s: no shell expands %.60q, so that is the file's name; %s", option, name, patternAdvice)
	}
	*pattern = strings.ReplaceAll(home, "%", "%%") + rest
	return nil
}

const patternAdvice = "write ~ for your home, %u for your name, %j for the job's id and %a for its index"

// checkUnexpanded refuses a directory whose name is a shell's notation, unless one of that very name exists.
// Replacements, in pairs, are not notation, except for a leading ~: removing such a directory endangers the home.
func checkUnexpanded(base, dir string, replacements ...string) error {
	fill := strings.NewReplacer(replacements...)
	parts := strings.Split(dir, "/")
	for i, part := range parts {
		isHome := i == 0 && strings.HasPrefix(fill.Replace(part), "~")
		isList := strings.Contains(part, "{") && strings.Contains(part, ",")
		if !isHome && !isList && !strings.ContainsAny(part, "$`*?") {
			continue
		}
		path := fill.Replace(strings.Join(parts[:i+1], "/"))
		if _, err := os.Stat(resolve(base, path)); err != nil {
			return fmt.Errorf("no shell expands %.60q here, and there is no such directory; %s",
				fill.Replace(part), patternAdvice)
		}
	}
	return nil
}
