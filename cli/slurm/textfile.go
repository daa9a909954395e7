package slurm

import (
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/job"
)

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readAll(file, path)
}

func readAll(r io.Reader, name string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, job.MaxScript+1))
	if len(data) > job.MaxScript {
		return "", fmt.Errorf("%s is over the limit of %s; keep data in a file of its own", name, job.Bytes(job.MaxScript))
	}
	return string(data), err
}

const byteOrderMark = "\ufeff"

// readText reads a file that a person wrote, whatever their editor added.
func readText(path string) (string, error) {
	text, err := readFile(path)
	return strings.TrimPrefix(text, byteOrderMark), err
}

// numberedLines yields lines without their ends, counting from 1.
func numberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			if number++; !yield(number, strings.TrimRight(line, "\r\n")) {
				return
			}
		}
	}
}

// splitWords cuts a line at spaces, honouring quotes and backslashes. Outside quotes, # starts a remark.
func splitWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	inWord, escaped := false, false
	for at, r := range line {
		switch {
		case escaped:
			escaped = false
			word.WriteString(runeAt(line, at))
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			inWord, quote = true, r
		case quote == 0 && (r == '#' || unicode.IsSpace(r)):
			if inWord {
				words, inWord = append(words, word.String()), false
				word.Reset()
			}
			if r == '#' {
				return words, nil
			}
		default:
			inWord = true
			word.WriteString(runeAt(line, at))
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is not closed", quote)
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// runeAt is the bytes of one character, which are kept even if they are not UTF-8.
func runeAt(text string, at int) string {
	_, size := utf8.DecodeRuneInString(text[at:])
	return text[at : at+size]
}
