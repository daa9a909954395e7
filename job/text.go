package job

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes users' text safe for one line of a terminal, log or table. Control
// characters, line separators, direction overrides and bytes that are not UTF-8 become escapes such as \x1b.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unprintable(r) {
			quoted := strconv.Quote(piece)
			piece = strings.Trim(quoted, `"`)
		}
		safe.WriteString(piece)
		text = text[size:]
	}
	return safe.String()
}

// unprintable reports whether a character could move a terminal's cursor, break a line or reorder the text around it.
// A byte that is not UTF-8 arrives here as utf8.RuneError.
func unprintable(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// PrintableJSON makes a JSON document safe for a terminal without changing its meaning. It escapes the unprintable
// characters from DEL upwards, which encoding/json leaves raw. Raw ones below DEL are the document's own white space.
func PrintableJSON(document []byte) []byte {
	safe := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r >= unicode.MaxASCII && unprintable(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// Counted writes a number with its noun, as in "1 node" and "2 nodes". The noun must form its plural with "s".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// JoinWords lists words as a sentence does: "a, b and c", if the conjunction is "and".
func JoinWords(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
