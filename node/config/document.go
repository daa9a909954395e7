package config

// This file decodes the TOML of a config file, and picks the one error to show.

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"skerry/internal/textfile"
)

// Error is a mistake in a config file.
type Error struct {
	Path string
	// Line counts from 1. It is zero if the mistake is not on any one line.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Message
	}
	return fmt.Sprintf("%s, line %d: %s", e.Path, e.Line, e.Message)
}

// document is a decoded file while it is being read.
type document struct {
	keyPlaces
	// tables holds every table that was opened. The first is the top of the file.
	tables []*table
	// earliest is the error on the earliest line so far. Keeping it lets the readers go on after an error.
	earliest *Error

	listed listTotal
	// hasBadList stops the reading of lists of names. Even one that is refused takes time to write out.
	hasBadList bool
}

// parseDocument decodes a file and returns its top table.
func parseDocument(data []byte) (*table, *Error) {
	text, err := textfile.Text(string(data))
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	places, limitErr := findKeyLines([]byte(text))
	if limitErr != nil {
		return nil, limitErr
	}
	var values map[string]any
	if err := toml.Unmarshal([]byte(text), &values); err != nil {
		return nil, syntaxError(text, err)
	}
	doc := &document{keyPlaces: places}
	return doc.openTable(nil, values), nil
}

// syntaxError rewords an error of the TOML library. It never quotes the line, which may hold the secret.
func syntaxError(text string, err error) *Error {
	message := strings.TrimPrefix(err.Error(), "toml: ") + `; write each key once, as key = "text" or key = 12`
	decodeErr, hasPosition := errors.AsType[*toml.DecodeError](err)
	if !hasPosition {
		return &Error{Message: message}
	}
	lineNumber, _ := decodeErr.Position()
	lines := strings.Split(text, "\n")
	line := strings.TrimSpace(lines[min(lineNumber, len(lines))-1])
	if strings.ContainsAny(line, "\u00a0“”‘’„") {
		message = "it has a no-break space or a curly quote, as text copied from a page does; type the line again"
	}
	return &Error{Line: lineNumber, Message: message}
}

// lineOf returns the line of a key or, if it has none, of the nearest table around it. Zero means that none has one.
func (d *document) lineOf(path []string) int {
	for length := len(path); length > 0; length-- {
		if line := d.lines[joinPath(path[:length])]; line != 0 {
			return line
		}
	}
	return 0
}

// openTable registers a table, so that its keys are checked when the reading ends.
func (d *document) openTable(path []string, values map[string]any) *table {
	t := &table{doc: d, path: path, values: values}
	d.tables = append(d.tables, t)
	return t
}

// noteError keeps an error if it is the earliest so far. One without a line comes after all that have a line.
func (d *document) noteError(err *Error) {
	if d.earliest == nil {
		d.earliest = err
		return
	}
	if err.Line != 0 && (d.earliest.Line == 0 || err.Line < d.earliest.Line) {
		d.earliest = err
	}
}

// finish returns the error to show, or nil. It must be called after every key has been read.
// An unknown key goes before any other error, because a misspelling explains why a key is missing.
func (d *document) finish() *Error {
	if t, key := d.firstUnknownKey(); t != nil {
		message := fmt.Sprintf("unknown key %q; %s", key, d.hintForUnknownKey(t, key))
		return &Error{Line: d.lineOf(t.pathOf(key)), Message: message}
	}
	return d.earliest
}

// firstUnknownKey finds the earliest key that no reader asked for. The table is nil if there is none.
func (d *document) firstUnknownKey() (first *table, firstKey string) {
	firstLine := math.MaxInt
	for _, t := range d.tables {
		unknown := maps.Clone(t.values)
		for _, key := range t.knownKeys {
			delete(unknown, key)
		}
		for _, key := range slices.Sorted(maps.Keys(unknown)) {
			if line := d.lineOf(t.pathOf(key)); line < firstLine {
				firstLine = line
				first = t
				firstKey = key
			}
		}
	}
	return first, firstKey
}

// hintForUnknownKey guesses what the writer of the key meant.
func (d *document) hintForUnknownKey(t *table, key string) string {
	_, isTable := t.values[key].(map[string]any)
	if isTable && slices.Contains(t.knownKeys, "cpus") && slices.Contains(t.knownKeys, "users") {
		return fmt.Sprintf("write [%s.users.NAME] or [%[1]s.groups.NAME]", strings.Join(t.path, "."))
	}
	top := d.tables[0]
	if t != top && slices.Contains(top.knownKeys, key) {
		return "it belongs at the top of the file, before the first [table]"
	}
	const maxCompared = 64 // The cost of a comparison grows with the length of the key.
	key = strings.ToLower(key[:min(len(key), maxCompared)])
	nearest := slices.MinFunc(t.knownKeys, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	return fmt.Sprintf("the nearest known key is %q", nearest)
}
