package importer

// This file reads Slurm's configuration files, and those that they include, into lines. syntax.go parses each line.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"skerry/internal/textfile"
)

// parser reads the files of one Slurm configuration.
type parser struct {
	dir         string     // This is the directory of slurm.conf.
	totalSize   int        // This many bytes have been read so far.
	filesRead   int        // A file counts each time that it is read.
	clusterName string     // It stands for %c in an Include.
	settings    []*setting // These are the settings of all the files, in the order in which they were read.
}

// newParser makes a parser for the slurm.conf at path.
func newParser(path string) *parser { return &parser{dir: filepath.Dir(path)} }

// parseOptional parses a file beside slurm.conf that need not exist.
func (p *parser) parseOptional(name string) ([]line, error) {
	path := filepath.Join(p.dir, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return p.parseFile(path, 0)
}

// parseFile returns the lines of a file that have settings, with those of included files in their places.
// Depth is the number of Includes that led to the file.
func (p *parser) parseFile(path string, depth int) ([]line, error) {
	data, err := p.readFile(path)
	if err != nil {
		return nil, err
	}
	return p.parseData(path, data, depth)
}

// parseData is parseFile for a file that has been read.
func (p *parser) parseData(path string, data []byte, depth int) ([]line, error) {
	text, err := p.decode(path, data)
	if err != nil {
		return nil, err
	}
	var lines []line
	var joined strings.Builder // A backslash at the end of a line joins the next one to it.
	firstNumber := 1           // This is the number of the first line in joined.
	number := 0
	// The extra newline ends a last line that has a backslash.
	for raw := range strings.SplitSeq(text+"\n", "\n") {
		number++
		if joined.Len() == 0 {
			firstNumber = number
		}
		part := strings.TrimRightFunc(stripComment(raw), unicode.IsSpace)
		part, continues := strings.CutSuffix(part, `\`)
		joined.WriteString(part)
		if continues || joined.Len() == 0 {
			continue
		}
		location := fmt.Sprintf("%s, line %d", filepath.Base(path), firstNumber)
		parsed, err := p.parseLine(strings.TrimSpace(joined.String()), location, depth)
		if err != nil {
			return nil, err
		}
		lines = append(lines, parsed...)
		joined.Reset()
	}
	return lines, nil
}

// readFile reads at most one byte more than the files may still have, which decode then refuses.
func (p *parser) readFile(path string) ([]byte, error) {
	p.filesRead++
	if p.filesRead > maxFiles {
		const format = "%s: the Includes are over the limit of %d files; include each file once"
		return nil, fmt.Errorf(format, path, maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	allowed := int64(MaxTotalSize - p.totalSize)
	return io.ReadAll(io.LimitReader(file, allowed+1))
}

// decode counts a file towards MaxTotalSize, and returns its text.
func (p *parser) decode(path string, data []byte) (string, error) {
	p.totalSize += len(data)
	if p.totalSize > MaxTotalSize {
		return "", fmt.Errorf("%s: the files are over the limit of %d MiB; is this one a Slurm configuration?",
			path, MaxTotalSize>>20)
	}
	text, err := textfile.Text(string(data))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// parseLine returns no line for blank text, the lines of the named files for an Include, and otherwise one line.
func (p *parser) parseLine(text, location string, depth int) ([]line, error) {
	if text == "" {
		return nil, nil
	}
	text = straightenQuotes(text)
	if word, name := cutWord(text); strings.EqualFold(word, "Include") {
		return p.include(strings.Trim(name, `"`), location, depth)
	}
	l, err := parseSettings(text, location)
	if err != nil {
		return nil, err
	}
	for _, s := range l {
		if s.hasKey("ClusterName") {
			p.clusterName = strings.ToLower(s.value)
		}
	}
	return []line{l}, p.keepSettings(l)
}

// keepSettings adds those of a line to p.settings.
func (p *parser) keepSettings(l line) error {
	p.settings = append(p.settings, l...)
	if len(p.settings) > maxSettings {
		const format = "%s: the files are over the limit of %d settings; give like nodes one line, as in n[1-100]"
		return fmt.Errorf(format, l.head().location, maxSettings)
	}
	return nil
}

// include parses the files that an Include line names.
func (p *parser) include(name, location string, depth int) ([]line, error) {
	if depth == maxIncludeDepth {
		return nil, fmt.Errorf("%s: Includes go over %d deep; does a file include itself?", location, maxIncludeDepth)
	}
	name, err := p.resolveIncludeName(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	paths := p.findIncluded(name)
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: there is no file %.200q to include; copy it into %s, or remove the line",
			location, name, p.dir)
	}
	var lines []line
	for _, path := range paths {
		parsed, err := p.parseFile(path, depth+1)
		if err != nil {
			return nil, err
		}
		lines = append(lines, parsed...)
	}
	return lines, nil
}

// resolveIncludeName puts the cluster's name in place of %c, and holds the result to its limits.
func (p *parser) resolveIncludeName(name string) (string, error) {
	const placeholder = "%c"
	length := len(name) + strings.Count(name, placeholder)*(len(p.clusterName)-len(placeholder))
	if length > maxIncludeName {
		return "", fmt.Errorf("the name to include is over the limit of %d bytes; shorten it", maxIncludeName)
	}
	name = strings.ReplaceAll(name, placeholder, p.clusterName)
	levels := 0
	for part := range strings.SplitSeq(name, "/") {
		if strings.ContainsAny(part, "*?[") {
			levels++
		}
	}
	if levels > maxWildcardLevels {
		return "", fmt.Errorf("%.200q has wildcards in over %d parts; name its directories", name, maxWildcardLevels)
	}
	return name, nil
}

// findIncluded returns the files that the name in an Include stands for. The name may have wildcards.
//
// The user may have copied Slurm's directory from another machine, where an absolute name pointed into it. So for
// /etc/slurm/nodes.conf it also tries etc/slurm/nodes.conf, slurm/nodes.conf and nodes.conf beside slurm.conf.
func (p *parser) findIncluded(name string) []string {
	if !filepath.IsAbs(name) {
		return matchingFiles(filepath.Join(p.dir, name))
	}
	paths := matchingFiles(name)
	tail := name
	for len(paths) == 0 && strings.Contains(tail, "/") {
		_, tail, _ = strings.Cut(tail, "/")
		paths = matchingFiles(filepath.Join(p.dir, tail))
	}
	return paths
}

// matchingFiles returns the file that has exactly this name or, if there is none, those that match it as a pattern.
func matchingFiles(pattern string) []string {
	if _, err := os.Stat(pattern); err == nil {
		return []string{pattern}
	}
	paths, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
	return paths
}
