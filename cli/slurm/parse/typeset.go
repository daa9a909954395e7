package parse

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Web pages and word processors turn hyphens and quotes into these characters, and users paste them into scripts.
const (
	TypesetDashes = "\u2010\u2011\u2012\u2013\u2014\u2212"
	TypesetQuotes = "‘’“”„«»"
)

// StartsWithAny reports whether the first character of text is one of the given characters.
func StartsWithAny(text, characters string) bool {
	first, size := utf8.DecodeRuneInString(text)
	return size > 0 && strings.ContainsRune(characters, first)
}

// CheckQuotes refuses typeset quotes around a value, or around an item of a list. No shell removes those.
func CheckQuotes(value string) error {
	isSeparator := func(r rune) bool { return r == ',' || r == '=' }
	for item := range strings.FieldsFuncSeq(value, isSeparator) {
		if StartsWithAny(item, TypesetQuotes) {
			const advice = `leave them out, or type "`
			return fmt.Errorf("%.60q has typeset quotes, which would become part of it; %s", value, advice)
		}
	}
	return nil
}
