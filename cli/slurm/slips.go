package slurm

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/option"
)

// checkSlips looks for values that are valid and plainly not what was meant, in the sources of one job's settings.
func (c *call) checkSlips(sources ...[]option.Setting[order]) error {
	for _, settings := range sources {
		for _, s := range settings {
			if s.Name() == "--wrap" || s.Name() == "--comment" || s.Support != option.Supported {
				continue // Any text may be meant.
			}
			if err := checkQuotes(s.Text); err != nil {
				return fmt.Errorf("%s: %w", s.Source, err)
			}
			switch {
			case strings.HasPrefix(s.Text, "--") && strings.Trim(s.Text, "-") != "":
				c.warn("%s takes %.40q as its value; if that is another option, the value is missing", s.Source, s.Text)
			case strings.HasPrefix(s.Text, "=") && s.Short != "":
				c.warn("%s takes %.40q as its value; write no = after -%s", s.Source, s.Text, s.Short)
			}
		}
	}
	return nil
}

// checkQuotes refuses typeset quotes around a value or an item of a list. No shell removes those.
func checkQuotes(value string) error {
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '=' }) {
		if startsWithAny(part, typesetQuotes) {
			const advice = `leave them out, or type "`
			return fmt.Errorf("%.60q has typeset quotes, which would become part of it; %s", value, advice)
		}
	}
	return nil
}
