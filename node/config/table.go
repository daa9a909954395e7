package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"skerry/internal/textfile"
)

// Error is a fault in a config file.
type Error struct {
	Path    string
	Line    int // Zero when no one line is at fault.
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Message
	}
	return fmt.Sprintf("%s, line %d: %s", e.Path, e.Line, e.Message)
}

// document is a parsed file. It keeps the fault on its earliest line, so readers need not stop at one.
type document struct {
	lines  map[string]int // By a key's path, joined with NUL.
	tables []*table
	fault  *Error
}

// table is one TOML table. It notes each key that is asked for, so any other is unknown.
type table struct {
	doc    *document
	path   []string
	values map[string]any
	known  []string
}

func parseDocument(data []byte) (*table, *Error) {
	decoded, err := textfile.Text(string(data))
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	text := []byte(decoded)
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		fault := &Error{Message: strings.TrimPrefix(err.Error(), "toml: ") + `; write each key once, as key = "text" or key = 12`}
		if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
			fault.Line, _ = decoding.Position()
			lines := strings.Split(decoded, "\n")
			line := strings.TrimSpace(lines[min(fault.Line, len(lines))-1])
			if strings.ContainsAny(line, "\u00a0“”‘’„") {
				// The line is not quoted, since it may hold the secret.
				fault.Message = "it has a no-break space or a curly quote, as text copied from a page does; " +
					"type the line again"
			}
		}
		return nil, fault
	}
	return (&document{lines: keyLines(text)}).table(nil, values), nil
}

// keyLines finds where each key is first written. The tables of an array are numbered from 0.
func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	counts := map[string]int{}
	var p unstable.Parser
	var header []string
	line := 1
	offset := 0
	for p.Reset(text); p.NextExpression(); {
		e := p.Expression()
		var path []string
		if e.Kind == unstable.KeyValue {
			path = slices.Clone(header)
		}
		for keys := e.Key(); keys.Next(); {
			path = append(path, string(keys.Node().Data))
			at := int(keys.Node().Raw.Offset)
			line = line + bytes.Count(text[offset:at], []byte("\n"))
			offset = at
			if key := strings.Join(path, "\x00"); lines[key] == 0 {
				lines[key] = line
			}
		}
		if key := strings.Join(path, "\x00"); e.Kind == unstable.ArrayTable {
			path = append(path, strconv.Itoa(counts[key]))
			counts[key]++
			lines[strings.Join(path, "\x00")] = line
		}
		if e.Kind != unstable.KeyValue {
			header = path
		}
	}
	return lines
}

func (d *document) table(path []string, values map[string]any) *table {
	t := &table{doc: d, path: path, values: values}
	d.tables = append(d.tables, t)
	return t
}

// fail reports a fault of a key, or with none, of the table.
func (t *table) fail(key, format string, args ...any) {
	fault := &Error{Message: fmt.Sprintf(format, args...)}
	for path := append(slices.Clone(t.path), key); fault.Line == 0 && len(path) > 0; path = path[:len(path)-1] {
		fault.Line = t.doc.lines[strings.Join(path, "\x00")]
	}
	if first := t.doc.fault; first == nil || fault.Line != 0 && (first.Line == 0 || fault.Line < first.Line) {
		t.doc.fault = fault
	}
}

func (t *table) get(key string) (any, bool) {
	t.known = append(t.known, key)
	value, found := t.values[key]
	return value, found
}

func (t *table) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

// sub returns a table inside this one, empty if it is not there.
func (t *table) sub(key string) *table {
	value, found := t.get(key)
	values, ok := value.(map[string]any)
	path := append(slices.Clone(t.path), key)
	if found && !ok {
		t.fail(key, "%s must be a table, under a line [%s]", key, strings.Join(path, "."))
	}
	return t.doc.table(path, values)
}

// subs returns an array of tables. A single [table] counts as one.
func (t *table) subs(key string) []*table {
	value, found := t.get(key)
	list, isList := value.([]any)
	if _, isTable := value.(map[string]any); isTable {
		return []*table{t.sub(key)}
	}
	var tables []*table
	for i, item := range list {
		values, isTable := item.(map[string]any)
		isList = isList && isTable
		tables = append(tables, t.doc.table([]string{key, strconv.Itoa(i)}, values))
	}
	if found && !isList {
		t.fail(key, "%s must be tables, each under a line [[%s]]", key, key)
	}
	return tables
}

// finish returns the file's fault. An unknown key goes first: a misspelling explains a missing key.
func (d *document) finish() *Error {
	other := d.fault
	d.fault = nil
	for _, t := range d.tables {
		for _, key := range t.keys() {
			if !slices.Contains(t.known, key) {
				t.fail(key, "unknown key %q; %s", key, d.suggest(t, key))
			}
		}
	}
	if d.fault == nil {
		return other
	}
	return d.fault
}

func (d *document) suggest(t *table, key string) string {
	if _, isTable := t.values[key].(map[string]any); isTable && slices.Equal(t.path, []string{"limits"}) {
		return "write [limits.users.NAME] or [limits.groups.NAME]"
	}
	if len(t.path) > 0 && slices.Contains(d.tables[0].known, key) {
		return "it belongs at the top of the file, before the first [table]"
	}
	key = strings.ToLower(key[:min(len(key), 64)])
	nearest := slices.MinFunc(t.known, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	return fmt.Sprintf("the nearest known key is %q", nearest)
}
