package parse

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ShellWords cuts a line at spaces as a shell does, honouring quotes and backslashes. It expands nothing.
// A # at the start of a word begins a comment, which is returned with its #.
func ShellWords(line string) (words []string, comment string, err error) {
	var splitter wordSplitter
	return splitter.split(line)
}

// DirectiveWords is ShellWords for the options of an #SBATCH line, where a # begins a comment even inside a word.
// The one exception is the name of an image, where it follows the registry.
func DirectiveWords(line string) (words []string, comment string, err error) {
	splitter := wordSplitter{commentsInsideWords: true}
	return splitter.split(line)
}

// wordSplitter collects the words of one line.
type wordSplitter struct {
	commentsInsideWords bool

	words  []string
	word   strings.Builder
	inWord bool // A word has begun. It may still be empty, as '' is.
}

func (s *wordSplitter) split(line string) (words []string, comment string, err error) {
	var openQuote rune // It is zero outside quotes.
	escaped := false
	for at, r := range line {
		switch {
		case escaped:
			escaped = false
			s.addFirstCharacter(line[at:])
		case r == '\\' && openQuote != '\'':
			s.inWord = true
			escaped = true
		case openQuote != 0 && r == openQuote:
			openQuote = 0
		case openQuote != 0:
			s.addFirstCharacter(line[at:])
		case r == '"' || r == '\'':
			s.inWord = true
			openQuote = r
		case r == '#' && (!s.inWord || s.commentsInsideWords && !s.inImageName()):
			s.endWord()
			return s.words, line[at:], nil
		case unicode.IsSpace(r):
			s.endWord()
		default:
			s.addFirstCharacter(line[at:])
		}
	}
	if openQuote != 0 {
		return nil, "", fmt.Errorf("a %c is not closed", openQuote)
	}
	s.endWord()
	return s.words, "", nil
}

// inImageName reports whether the word so far is the value of --container-image, and has no # yet.
func (s *wordSplitter) inImageName() bool {
	const option = "--container-image"
	word := s.word.String()
	followsOption := len(s.words) > 0 && s.words[len(s.words)-1] == option
	return (followsOption || strings.HasPrefix(word, option+"=")) && !strings.Contains(word, "#")
}

// addFirstCharacter copies bytes and not a rune, so that text which is not UTF-8 stays as it is.
func (s *wordSplitter) addFirstCharacter(text string) {
	_, size := utf8.DecodeRuneInString(text)
	s.word.WriteString(text[:size])
	s.inWord = true
}

func (s *wordSplitter) endWord() {
	if s.inWord {
		s.words = append(s.words, s.word.String())
	}
	s.inWord = false
	s.word.Reset()
}
