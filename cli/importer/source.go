package importer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"skerry/internal/textfile"
)

const (
	maxText     = 16 << 20 // Of all files together.
	maxIncludes = 16       // Deep.
)

// setting is one KEY=VALUE.
type setting struct {
	key, value string
	place      string // Its file and line.
	owner      string // The first setting of its line, if that names a node, partition or switch.
	taken      bool
	remark     string // Why it was not taken, where the key alone does not say.
}

func (s *setting) is(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, s.key) })
}

// namesSomething reports a setting whose value is carried over as names. Others may be free text, such as a Reason.
func (s *setting) namesSomething() bool {
	return s.is("AllowGroups", "Feature", "Features", "ClusterName", "PartitionName", "Gres", "Type", "Default")
}

func (s *setting) fault(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", s.place, s.key, fmt.Errorf(format, args...))
}

// drop lists a setting as not carried over.
func (s *setting) drop(remark string) {
	s.taken = false
	s.remark = remark
}

// line is settings that belong together. Of those with one key, the last counts.
type line []*setting

// take returns the setting with one of the keys, or nil.
func (l line) take(keys ...string) (last *setting) {
	for _, s := range l {
		if s.is(keys...) {
			s.taken, last = s.remark == "", s
		}
	}
	return last
}

func (l line) text(keys ...string) string {
	if s := l.take(keys...); s != nil {
		return s.value
	}
	return ""
}

// source reads the files of one Slurm configuration.
type source struct {
	dir      string
	size     int
	cluster  string // For %c in an Include.
	settings []*setting
}

// readBeside reads a file that need not exist.
func (src *source) readBeside(name string) ([]line, error) {
	path := filepath.Join(src.dir, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return src.read(path, 0)
}

func (src *source) load(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxText-src.size+1)))
	if err != nil {
		return "", err
	}
	src.size += len(data)
	if src.size > maxText {
		return "", fmt.Errorf("%s: the files are over the limit of 16 MiB", path)
	}
	text, err := textfile.Text(string(data))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func (src *source) read(path string, depth int) (lines []line, err error) {
	text, err := src.load(path)
	if err != nil {
		return nil, err
	}
	var joined strings.Builder
	first := 0 // The index of the line on which joined began.
	for i, raw := range strings.Split(text+"\n", "\n") {
		part, continued := strings.CutSuffix(strings.TrimRightFunc(uncomment(raw), unicode.IsSpace), `\`)
		joined.WriteString(part)
		if continued {
			continue
		}
		more, err := src.readLine(strings.TrimSpace(joined.String()), fmt.Sprintf("%s, line %d", filepath.Base(path), first+1), depth)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
		first = i + 1
		joined.Reset()
	}
	return lines, nil
}

func uncomment(text string) string {
	text, _, _ = strings.Cut(strings.ReplaceAll(text, `\#`, "\x00"), "#")
	return strings.ReplaceAll(text, "\x00", "#")
}

func (src *source) readLine(text, place string, depth int) ([]line, error) {
	text = typesetValue().ReplaceAllString(text, `$1"$2"$3`)
	if word, path := cutSpace(text); strings.EqualFold(word, "Include") {
		return src.include(strings.Trim(path, `"`), place, depth)
	}
	var l line
	for text != "" {
		key, rest, found := strings.Cut(text, "=")
		s := &setting{key: strings.TrimSpace(key), place: place}
		if !found || s.key == "" || strings.ContainsFunc(s.key, unicode.IsSpace) {
			word, _ := cutSpace(text)
			return nil, fmt.Errorf("%s: %.40q is not KEY=VALUE; put no spaces in a list, and start a comment with #", place, word)
		}
		trimmed := strings.TrimSpace(rest)
		if quoted, isQuoted := strings.CutPrefix(trimmed, `"`); isQuoted {
			s.value, text, found = strings.Cut(quoted, `"`)
			if !found {
				return nil, s.fault(`a " is not closed`)
			}
		} else if s.value, text = cutSpace(trimmed); trimmed != rest && len(l) > 0 && strings.Contains(s.value, "=") {
			s.value = ""
			text = trimmed // As in "Nodes= Default=YES".
		}
		if s.namesSomething() && strings.ContainsAny(s.value, `"'“”„‘’«»`) {
			return nil, s.fault(`%.40q has quotes that would become part of a name; leave them out`, s.value)
		}
		if s.is("ClusterName") {
			src.cluster = strings.ToLower(s.value)
		}
		l = append(l, s)
		text = strings.TrimSpace(text)
	}
	src.settings = append(src.settings, l...)
	if l == nil {
		return nil, nil
	}
	return []line{l}, nil
}

// typesetValue is a value in a word processor's quotes.
var typesetValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(=\s*|(?i:^include)\s+)[“”„‘’«]([^“”„‘’«»"]*)[“”‘’»"](\s|$)`)
})

func cutSpace(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

func (src *source) include(name, place string, depth int) (lines []line, err error) {
	if depth == maxIncludes {
		return nil, fmt.Errorf("%s: Includes go over %d deep; does a file include itself?", place, maxIncludes)
	}
	name = strings.ReplaceAll(name, "%c", src.cluster)
	// In a copy of the directory, an absolute name still points at the original, so try each tail of it here too.
	patterns := []string{filepath.Join(src.dir, name)}
	if filepath.IsAbs(name) {
		patterns = []string{name}
		for rest := name; strings.Contains(rest, "/"); {
			_, rest, _ = strings.Cut(rest, "/")
			patterns = append(patterns, filepath.Join(src.dir, rest))
		}
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
		if _, err := os.Stat(pattern); err == nil {
			paths = []string{pattern}
		}
		for _, path := range paths {
			more, err := src.read(path, depth+1)
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
		if len(paths) > 0 {
			return lines, nil
		}
	}
	return nil, fmt.Errorf("%s: there is no file %.200q to include; copy it into %s, or remove the line", place, name, src.dir)
}
