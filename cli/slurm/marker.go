package slurm

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// The markers that start a directive.
const (
	sbatchMarker = "#SBATCH"
	pbsMarker    = "#PBS"
	bsubMarker   = "#BSUB"
)

// cutMarker parts a directive's marker from its options. Other lines have none.
func cutMarker(line string) (marker, rest string) {
	if rest, found := strings.CutPrefix(line, sbatchMarker); found {
		return sbatchMarker, rest
	}
	// These also start remarks, such as "#SLURM options".
	for _, marker := range []string{"#SLURM", pbsMarker, bsubMarker} {
		rest, found := strings.CutPrefix(line, marker)
		options := strings.TrimSpace(rest)
		if found && (strings.HasPrefix(options, "-") || startsWithOption(options)) {
			return strings.Replace(marker, "#SLURM", sbatchMarker, 1), rest
		}
	}
	return "", ""
}

// startsWithOption reports a text that starts with dashes of any kind, and a letter right after them.
func startsWithOption(text string) bool {
	name := strings.TrimLeft(text, "-"+typesetDashes)
	return name != text && strings.IndexFunc(name, unicode.IsLetter) == 0
}

// intendedMarker finds the marker that a line which has none was probably meant to start with.
// It passes over "##SBATCH" and "#!SBATCH", which switch a line off, and "# sbatch -N2 job.sh", which is advice.
func intendedMarker(line string) string {
	body := strings.TrimSpace(strings.TrimPrefix(line, "#"))
	rest := strings.TrimLeftFunc(body, unicode.IsLetter)
	word := strings.TrimSuffix(body, rest)
	upper := strings.ToUpper(word)
	attached := strings.HasPrefix(line, "#"+word)
	if word == "" || len(word) > len(sbatchMarker)+1 || !attached && word != upper {
		return ""
	}
	options := strings.TrimLeft(rest, ": \t")
	lacksDash := attached && word == upper && strings.Contains(options, "=")
	if !startsWithOption(options) && !lacksDash {
		return ""
	}
	switch upper {
	case "PBS", "PSB":
		return pbsMarker
	case "BSUB", "BUSB":
		return bsubMarker
	case "SLURM":
		return sbatchMarker
	}
	// Two swapped letters count as two edits. A shorter word at that distance is another word, such as "patch".
	distance := levenshtein.ComputeDistance(upper, "SBATCH")
	if distance <= 1 || distance == 2 && len(upper) == len("SBATCH") {
		return sbatchMarker
	}
	return ""
}
