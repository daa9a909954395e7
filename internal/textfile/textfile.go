// Package textfile turns the bytes of a file that a person saved into text, whichever editor or system wrote it.
//
// A byte-order mark says that the file is UTF-8 or UTF-16, and is dropped. Without one the bytes stay as they are,
// valid UTF-8 or not. [Decode] and [NewReader] do only that. [Text] also mends line ends and invisible characters.
package textfile

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// invisible holds the characters of no width that come along with text copied from a web page:
// the zero-width space, the word joiner and the byte-order mark.
const invisible = "\u200b\u2060\ufeff"

// NewReader decodes a stream by its byte-order mark, and leaves its line ends alone.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is [NewReader] for a whole file. It suits a file that may also hold binary data, as a script may.
func Decode(data string) (string, error) {
	text, err := io.ReadAll(NewReader(strings.NewReader(data)))
	return string(text), err
}

// Text decodes a file of plain lines. In the result, \n is the only line end and no character is invisible.
func Text(data string) (string, error) {
	text, err := Decode(data)
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "\x00") {
		return "", errors.New("this is not text, or is UTF-16 without a byte-order mark; save the file as UTF-8")
	}
	lineEnds := strings.NewReplacer(
		"\r\r\n", "\n", // A file with Windows line ends was converted to them again.
		"\r\n", "\n",
		"\r", "\n",
	)
	return lineEnds.Replace(Visible(text)), nil
}

// Visible drops the characters of no width. Unlike strings.Map, it keeps bytes that are not UTF-8.
func Visible(text string) string {
	for _, char := range invisible {
		text = strings.ReplaceAll(text, string(char), "")
	}
	return text
}
