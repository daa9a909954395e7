package option

import "strings"

// Keyword is one of the words that may stand in some place of a command line, such as the "show" of scontrol.
type Keyword[V any] struct {
	word      string
	minLength int
	meaning   V
}

// Word makes a keyword, in lower case, that users may cut to its first minLength letters.
func Word[V any](word string, minLength int, meaning V) Keyword[V] {
	return Keyword[V]{word: word, minLength: minLength, meaning: meaning}
}

// FindKeyword returns the meaning of the first keyword that the given word spells, in any case.
func FindKeyword[V any](given string, keywords ...Keyword[V]) (meaning V, found bool) {
	for _, keyword := range keywords {
		if IsKeyword(given, keyword.word, keyword.minLength) {
			return keyword.meaning, true
		}
	}
	return meaning, false
}

// IsKeyword reports whether the given word spells at least the first minLength letters of a keyword, in any case.
func IsKeyword(given, keyword string, minLength int) bool {
	given = strings.ToLower(given)
	return len(given) >= minLength && strings.HasPrefix(keyword, given)
}
