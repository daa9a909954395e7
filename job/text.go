package job

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes users' text safe for one line of a terminal, log or table. Control
// characters, direction overrides and bytes that are not UTF-8 become escapes such as \x1b.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unprintable(r) {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		safe.WriteString(piece)
		text = text[size:]
	}
	return safe.String()
}

func unprintable(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && (r == utf8.RuneError || unicode.Is(unicode.Bidi_Control, r))
}

// Counted writes a number with its noun: "1 node", "2 nodes".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
