package submit

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// checkLikelyMistakes looks for values that are valid, and yet plainly not what the user meant. It refuses typeset
// quotes, and warns of "-J --mem=1G" and "-J=name", which Slurm takes literally too.
func checkLikelyMistakes(inv *command.Invocation, settings []option.Setting) error {
	for _, setting := range settings {
		takesAnyText := setting.Name() == "--wrap" || setting.Name() == "--comment"
		if takesAnyText || setting.Support != option.Supported {
			continue
		}
		value := setting.Text
		if err := parse.CheckQuotes(value); err != nil {
			return fmt.Errorf("%s: %w", setting.Source, err)
		}
		looksLikeOption := strings.HasPrefix(value, "--") && strings.Trim(value, "-") != ""
		switch {
		case looksLikeOption:
			inv.Warnf("%s takes %.40q as its value; if that is another option, the value is missing",
				setting.Source, value)
		case strings.HasPrefix(value, "=") && setting.Short != "":
			inv.Warnf("%s takes %.40q as its value; write no = after -%s", setting.Source, value, setting.Short)
		}
	}
	return nil
}
