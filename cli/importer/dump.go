package importer

// This file parses the output of `sacctmgr dump`. Each of its lines is a title, a name and settings, as in
//
//	User - 'ann':DefaultAccount='physics':GrpTRES=cpu=8,gres/gpu:a100=2
//
// The title and the name become the line's first setting.

import (
	"fmt"
	"path/filepath"
	"strings"
)

// parseDump returns the lines of a dump. The first is that of the cluster.
func (p *parser) parseDump(path string) ([]line, error) {
	data, err := p.readFile(path)
	if err != nil {
		return nil, err
	}
	text, err := p.decode(path, data)
	if err != nil {
		return nil, err
	}
	var lines []line
	number := 0
	for raw := range strings.Lines(text) {
		number++
		raw = strings.TrimSpace(raw)
		if raw == "" || strings.HasPrefix(raw, "#") {
			continue
		}
		l, err := parseDumpLine(raw, fmt.Sprintf("%s, line %d", filepath.Base(path), number))
		if err != nil {
			return nil, err
		}
		if l.head().hasKey("Cluster") != (len(lines) == 0) {
			return nil, l.head().errorf("a dump has one Cluster line, which is its first")
		}
		if err := p.keepSettings(l); err != nil {
			return nil, err
		}
		l.setSubject()
		lines = append(lines, l)
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s has no Cluster line; %s", path, giveDump)
	}
	return lines, nil
}

func parseDumpLine(text, location string) (line, error) {
	title, rest, _ := strings.Cut(text, "-")
	head := &setting{key: strings.TrimSpace(title), location: location}
	if !head.hasKey("Cluster", "Parent", "Account", "User") {
		return nil, fmt.Errorf("%s: %.40q is not a line of a dump; %s", location, text, giveDump)
	}
	name, rest, isClosed := cutDumpValue(rest)
	if !isClosed || name == "" || strings.ContainsAny(name, quoteMarks+", \t") {
		return nil, head.errorf("%.40q is not a name in plain quotes, without commas or spaces", name)
	}
	head.value = name
	l := line{head}
	for rest != "" {
		key, afterEquals, hasEquals := strings.Cut(rest, "=")
		if !hasEquals || strings.Contains(key, ":") {
			return nil, fmt.Errorf("%s: %.40q is not KEY=VALUE", location, rest)
		}
		if len(l) == maxSettingsOnLine {
			return nil, errTooManyOnLine(location)
		}
		s := &setting{key: strings.TrimSpace(key), location: location}
		s.value, rest, isClosed = cutDumpValue(afterEquals)
		if !isClosed {
			return nil, s.errorf("a quotation is not closed")
		}
		l = append(l, s)
	}
	return l, nil
}

// cutDumpValue splits off a value, which ends at a colon or is in quotes. It reports false if those are not closed.
func cutDumpValue(text string) (value, rest string, isClosed bool) {
	text = strings.TrimSpace(text)
	for _, quote := range []string{"'", `"`} {
		if quoted, isQuoted := strings.CutPrefix(text, quote); isQuoted {
			value, rest, isClosed = strings.Cut(quoted, quote)
			return value, strings.TrimPrefix(strings.TrimSpace(rest), ":"), isClosed
		}
	}
	itemStart := 0
	for i, char := range text {
		switch {
		case char == ',' || char == '=':
			itemStart = i + 1
		case char == ':' && !strings.HasPrefix(text[itemStart:], "gres/"): // That colon comes before a type.
			return strings.TrimSpace(text[:i]), text[i+1:], true
		}
	}
	return text, "", true
}
