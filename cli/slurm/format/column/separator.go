package column

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// separatorsIn lists the characters between a layout's columns at which a program may cut its lines.
func separatorsIn[R any](columns []Column[R]) []string {
	var separators []string
	for _, separator := range []string{"|", ",", ";"} {
		if slices.ContainsFunc(columns, func(c Column[R]) bool { return strings.Contains(c.suffix, separator) }) {
			separators = append(separators, separator)
		}
	}
	return separators
}

// escapeSeparator keeps a value from adding a column. Wherever a separator would be found
// inside it, or starting in its last characters, the first character becomes an escape such as \x7c.
func escapeSeparator(value, separator string) string {
	first, size := utf8.DecodeRuneInString(separator)
	if !strings.Contains(value, separator[:size]) {
		return value
	}
	escape := fmt.Sprintf(`\x%02x`, first)
	if first >= utf8.RuneSelf {
		escape = fmt.Sprintf(`\u%04x`, first)
	}
	if strings.ContainsAny(escape, separator) { // The escape itself could then be taken for a separator.
		escape = string(utf8.RuneError)
	}
	printed := value + separator
	var safe strings.Builder
	for at, r := range value {
		if strings.HasPrefix(printed[at:], separator) {
			safe.WriteString(escape)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
