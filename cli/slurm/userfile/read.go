package userfile

import (
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"skerry/internal/textfile"
	"skerry/job"
)

// Read returns a file's bytes as they are. It refuses a file that is larger than a batch script may be.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadAll(file, path)
}

// ReadAll is Read for a stream. Its error for one that is too long starts with name.
func ReadAll(r io.Reader, name string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, job.MaxScript+1))
	if len(data) > job.MaxScript {
		limit := job.Bytes(job.MaxScript)
		return "", fmt.Errorf("%s is over the limit of %s; keep data in a file of its own", name, limit)
	}
	return string(data), err
}

// ReadText reads a file that a person wrote, and undoes whatever encoding and line ends their editor chose.
// The path may start with "~".
func ReadText(path string) (string, error) {
	path, err := ExpandHome(path)
	if err != nil {
		return "", err
	}
	data, err := Read(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Text(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// NumberedLines yields lines without their ends, counting from 1.
func NumberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if !yield(number, strings.TrimRight(line, "\r\n")) {
				return
			}
		}
	}
}
