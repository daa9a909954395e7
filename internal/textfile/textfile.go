// Package textfile turns the bytes of a file that a person saved into text.
//
// A byte-order mark says that the file is UTF-8 or UTF-16, and is dropped.
// Without one the bytes stay as they are, valid UTF-8 or not.
package textfile

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Invisible holds the characters of no width that come along with text copied from a page.
const Invisible = "\u200b\u2060\ufeff"

// NewReader decodes a stream, and leaves its line ends alone.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for a whole file. It is for files that may also hold binary data.
func Decode(data string) (string, error) {
	text, err := io.ReadAll(NewReader(strings.NewReader(data)))
	return string(text), err
}

// Text decodes a file of plain lines. Every line of the result ends in \n, and has nothing Invisible.
func Text(data string) (string, error) {
	text, err := Decode(data)
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "\x00") {
		return "", errors.New("this is not text, or is UTF-16 without a byte-order mark; save the file as UTF-8")
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(Visible(text)), nil
}

// Visible drops the Invisible characters. Unlike strings.Map, it keeps bytes that are not UTF-8.
func Visible(text string) string {
	for _, r := range Invisible {
		text = strings.ReplaceAll(text, string(r), "")
	}
	return text
}
