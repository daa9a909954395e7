package directive

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"skerry/cli/slurm/parse"
)

// A directive starts with one of these prefixes.
const (
	sbatchPrefix = "#SBATCH"
	slurmPrefix  = "#SLURM" // This is an old spelling of #SBATCH.
	pbsPrefix    = "#PBS"
	bsubPrefix   = "#BSUB"
)

// cutPrefix parts a directive's prefix from its options. For any other line, it returns two empty strings.
func cutPrefix(line string) (prefix, options string) {
	if options, found := strings.CutPrefix(line, sbatchPrefix); found {
		return sbatchPrefix, options
	}
	// These also start comments, such as "#SLURM options", so they count only if a dash follows.
	for _, prefix := range []string{slurmPrefix, pbsPrefix, bsubPrefix} {
		options, found := strings.CutPrefix(line, prefix)
		trimmed := strings.TrimSpace(options)
		if !found || !strings.HasPrefix(trimmed, "-") && !startsWithOption(trimmed) {
			continue
		}
		if prefix == slurmPrefix {
			return sbatchPrefix, options
		}
		return prefix, options
	}
	return "", ""
}

// startsWithOption reports whether a text starts with dashes of any kind, and has a letter right after them.
func startsWithOption(text string) bool {
	name := strings.TrimLeft(text, "-"+parse.TypesetDashes)
	return name != text && strings.IndexFunc(name, unicode.IsLetter) == 0
}

// intendedPrefix finds the prefix that a line which has none was probably meant to start with, or returns "".
// It passes over "##SBATCH" and "#!SBATCH", which switch a line off, and "# sbatch -N2 job.sh", which is advice.
func intendedPrefix(line string) string {
	const maxWordLength = len(sbatchPrefix) + 1
	text := strings.TrimSpace(strings.TrimPrefix(line, "#"))
	afterWord := strings.TrimLeftFunc(text, unicode.IsLetter)
	word := strings.TrimSuffix(text, afterWord)
	if word == "" || len(word) > maxWordLength {
		return ""
	}
	followsHash := strings.HasPrefix(line, "#"+word)
	isUpperCase := word == strings.ToUpper(word)
	if !followsHash && !isUpperCase {
		return ""
	}
	options := strings.TrimLeft(afterWord, ": \t")
	lacksOnlyDash := followsHash && isUpperCase && strings.Contains(options, "=") // One is "#PBS walltime=1:00".
	if !startsWithOption(options) && !lacksOnlyDash {
		return ""
	}
	return prefixResembling(strings.ToUpper(word))
}

// prefixResembling returns the prefix that a word in upper case spells, perhaps with a typing mistake, or "".
func prefixResembling(word string) string {
	switch word {
	case "PBS", "PSB":
		return pbsPrefix
	case "BSUB", "BUSB":
		return bsubPrefix
	case "SLURM":
		return sbatchPrefix
	}
	// Two swapped letters count as two edits. A shorter word at that distance is another word, such as "patch".
	distance := levenshtein.ComputeDistance(word, "SBATCH")
	if distance <= 1 || distance == 2 && len(word) == len("SBATCH") {
		return sbatchPrefix
	}
	return ""
}
