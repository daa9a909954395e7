package report

import (
	"strings"
	"unicode/utf8"
)

// maxMailLine leaves room below the 998 bytes of RFC 5322, section 2.1.1.
const maxMailLine = 900

// foldLines breaks each line that is too long for mail, at a space if there is one. The rest
// starts with a space, which continues a header, and cannot be taken for the dot that ends a message.
func foldLines(message string) string {
	var folded strings.Builder
	for line := range strings.Lines(message) {
		for len(line) > maxMailLine {
			at := strings.LastIndexByte(line[:maxMailLine], ' ')
			if at < maxMailLine/2 {
				at = maxMailLine
			}
			for !utf8.RuneStart(line[at]) {
				at--
			}
			folded.WriteString(line[:at] + "\n")
			line = " " + strings.TrimPrefix(line[at:], " ")
		}
		folded.WriteString(line)
	}
	return folded.String()
}
