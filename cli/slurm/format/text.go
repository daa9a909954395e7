package format

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/format/column"
)

// SlurmVersion is the release of Slurm whose behaviour launchers should assume.
const SlurmVersion = "24.11.5"

// Int writes a whole number.
func Int[N ~int | ~int64 | ~uint32](n N) string { return strconv.FormatInt(int64(n), 10) }

// Float writes a number with this many digits after the point.
func Float(value float64, digits int) string { return strconv.FormatFloat(value, 'f', digits, 64) }

// CountOr writes a count or, for zero, the word that a command has for a count that was not given.
func CountOr(count int, none string) string {
	if count == 0 {
		return none
	}
	return Int(count)
}

// OrNull writes "(null)" in place of an empty text, as Slurm's printf does.
func OrNull(text string) string { return cmp.Or(text, "(null)") }

// Bit writes "1" or "0".
func Bit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// YesNo writes "YES" or "NO".
func YesNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

// MarkUserText sets UserText on the fields that hold whatever a job's owner typed. It goes by their names, which
// squeue, sprio and sacct have in common. Their tests fail if a field prints such text and is not listed here.
func MarkUserText[R any](fields column.Fields[R]) column.Fields[R] {
	names := []string{
		"account", "command", "comment", "constraints", "feature", "jobname", "name", "qos", "reservation",
		"stderr", "stdin", "stdout", "stepname", "submitline", "wckey", "workdir",
	}
	for i := range fields {
		fields[i].UserText = slices.Contains(names, strings.ToLower(fields[i].Name))
	}
	return fields
}
