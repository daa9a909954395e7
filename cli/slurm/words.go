package slurm

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// remarkRule says where a # outside quotes starts a remark.
type remarkRule int

const (
	atWordStart remarkRule = iota // As in a shell.
	anywhere                      // As in Slurm's directives.
)

// splitWords cuts a line at spaces as a shell does, honouring quotes, backslashes and remarks.
func splitWords(line string) ([]string, error) {
	words, _, err := scanWords(line, atWordStart)
	return words, err
}

// scanWords also returns the line's remark, with its #.
func scanWords(line string, rule remarkRule) (words []string, remark string, err error) {
	var word strings.Builder
	var quote rune
	inWord := false
	escaped := false
	endWord := func() {
		if inWord {
			words = append(words, word.String())
		}
		inWord = false
		word.Reset()
	}
	for at, r := range line {
		switch {
		case escaped:
			escaped = false
			word.WriteString(runeAt(line, at))
		case r == '\\' && quote != '\'':
			inWord = true
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			inWord = true
			quote = r
		case quote == 0 && r == '#' && (!inWord || rule == anywhere):
			endWord()
			return words, line[at:], nil
		case quote == 0 && unicode.IsSpace(r):
			endWord()
		default:
			inWord = true
			word.WriteString(runeAt(line, at))
		}
	}
	if quote != 0 {
		return nil, "", fmt.Errorf("a %c is not closed", quote)
	}
	endWord()
	return words, "", nil
}

// runeAt is the bytes of one character, which are kept even if they are not UTF-8.
func runeAt(text string, at int) string {
	_, size := utf8.DecodeRuneInString(text[at:])
	return text[at : at+size]
}

// Web pages and word processors make these of hyphens and quotes.
const (
	typesetDashes = "\u2010\u2011\u2012\u2013\u2014\u2212"
	typesetQuotes = "‘’“”„«»"
)

func startsWithAny(text, characters string) bool {
	first, size := utf8.DecodeRuneInString(text)
	return size > 0 && strings.ContainsRune(characters, first)
}
