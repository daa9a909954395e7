package job

// This file expands Slurm's file name patterns, such as "slurm-%j.out", for --output, --error and --input.

import (
	"fmt"
	"strconv"
	"strings"
)

// Place is the task of a job for which a file name is expanded.
type Place struct {
	Step StepID
	// Node is empty while it is not known, which leaves %N as it is.
	Node string
	// NodeID is the node's position in the step.
	NodeID int
	Rank   int
}

const (
	// maxPadding bounds the width in a specifier such as %4a, as Slurm does.
	maxPadding = 10
	// noArrayIndex is what Slurm puts for %a outside an array.
	noArrayIndex = 4294967294
)

// ExpandPath expands a pattern, and makes the result absolute from dir. The pattern "none" means /dev/null.
func ExpandPath(dir, pattern string, j *Job, at Place) string {
	if strings.EqualFold(pattern, "none") {
		return "/dev/null"
	}
	name := expandPattern(pattern, j, at)
	if strings.HasPrefix(name, "/") {
		return name
	}
	// filepath.Join would remove a "..", which is wrong after a symbolic link.
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// expandPattern replaces each specifier, which is a %, an optional width and a letter. One that it does not know
// stays as it was written. A backslash anywhere turns expansion off, and is itself dropped.
func expandPattern(pattern string, j *Job, at Place) string {
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	}
	var name strings.Builder
	for {
		literal, afterPercent, _ := strings.Cut(pattern, "%")
		afterWidth := strings.TrimLeft(afterPercent, "0123456789")
		if afterWidth == "" { // No whole specifier is left.
			return name.String() + pattern
		}
		digits := strings.TrimSuffix(afterPercent, afterWidth)
		width, _ := strconv.Atoi(digits) // No digits give 0, and too many give the largest int.
		value, known := expandSpecifier(afterWidth[0], min(width, maxPadding), j, at)
		if !known {
			value = "%" + digits + afterWidth[:1]
		}
		name.WriteString(literal)
		name.WriteString(value)
		pattern = afterWidth[1:]
	}
}

// expandSpecifier returns what one letter stands for. A number is padded with zeros to the width.
func expandSpecifier(letter byte, width int, j *Job, at Place) (value string, known bool) {
	padded := func(number int64) string { return fmt.Sprintf("%0*d", width, number) }
	switch letter {
	case '%':
		return "%", true
	case 'A':
		if j.Array == nil {
			return padded(int64(j.ID)), true
		}
		return padded(int64(j.Array.ID)), true
	case 'a':
		return padded(patternIndex(j)), true
	case 'b':
		return padded(patternIndex(j) % 10), true
	case 'j':
		return padded(int64(j.ID)), true
	case 'J':
		if at.Step == BatchStep {
			return padded(int64(j.ID)), true
		}
		return padded(int64(j.ID)) + "." + at.Step.String(), true
	case 's':
		if at.Step < 0 { // Such a step has a name, like "batch", and no number.
			return at.Step.String(), true
		}
		return padded(int64(at.Step)), true
	case 'N':
		return at.Node, at.Node != ""
	case 'n':
		return padded(int64(at.NodeID)), true
	case 't':
		return padded(int64(at.Rank)), true
	case 'u':
		return j.User.Name, true
	case 'x':
		return j.Request.Name, true
	}
	return "", false
}

// patternIndex is the value of %a: the job's index, if it is a single element of an array.
func patternIndex(j *Job) int64 {
	if j.Array == nil || j.Array.Shared() {
		return noArrayIndex
	}
	return int64(j.Array.Index)
}
