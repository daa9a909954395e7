package directive

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/userfile"
)

// RefuseBurstBuffers returns an error if a script asks one of Slurm's plugins to stage its data, since the job would
// run without that data. Like other directives, such a line counts only before the first command.
func RefuseBurstBuffers(script string) error {
	for number, line := range userfile.NumberedLines(script) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			break
		}
		word := line[:strings.IndexAny(line+" ", " \t")]
		if slices.Contains([]string{"#BB", "#BB_LUA", "#DW"}, word) {
			return fmt.Errorf("line %d of the script: %s: there are no burst buffers; remove the line, and copy the "+
				"data in the script, as to $SLURM_TMPDIR", number, word)
		}
	}
	return nil
}
