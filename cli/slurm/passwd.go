package slurm

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// passwdEntry returns the seven fields of a user's entry, by name or number.
func passwdEntry(ctx context.Context, user string) ([]string, error) {
	const notFound = 2
	line, err := exec.CommandContext(ctx, "getent", "--", "passwd", user).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notFound {
		return nil, fmt.Errorf("getent does not know the user %.40q", user)
	}
	if err != nil {
		return nil, fmt.Errorf("`getent passwd` failed: %w", err)
	}
	fields := strings.Split(strings.TrimSpace(string(line)), ":")
	if len(fields) < 7 {
		return nil, errors.New("`getent passwd` printed a line that is no entry")
	}
	return fields, nil
}
