package column

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// separatorsIn lists the marks in a format's own text by which programs cut its lines.
func separatorsIn[R any](columns []Column[R]) []string {
	var separators []string
	for _, mark := range []string{"|", ",", ";"} {
		for _, c := range columns {
			if strings.Contains(c.Suffix, mark) {
				separators = append(separators, mark)
				break
			}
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
	if strings.ContainsAny(escape, separator) {
		escape = string(utf8.RuneError)
	}
	line := value + separator
	var safe strings.Builder
	for at, r := range value {
		if strings.HasPrefix(line[at:], separator) {
			safe.WriteString(escape)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
