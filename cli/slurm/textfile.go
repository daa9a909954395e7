package slurm

import (
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"skerry/internal/textfile"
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

// readText reads a file that a person wrote, whatever their editor added.
func readText(path string) (string, error) {
	path, err := expandHome(path)
	if err != nil {
		return "", err
	}
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Text(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// numberedLines yields lines without their ends, counting from 1.
func numberedLines(text string) iter.Seq2[int, string] {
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
