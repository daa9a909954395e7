package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// table is one TOML table of a config file while it is being read.
type table struct {
	doc *document
	// path names the table, as in partitions, debug. It is empty for the top of the file.
	path   []string
	values map[string]any
	// knownKeys lists the keys that were asked for, present or not. Any other key in values is reported as unknown.
	knownKeys []string
}

// get returns the decoded value of a key, and marks the key as known.
func (t *table) get(key string) (value any, found bool) {
	t.knownKeys = append(t.knownKeys, key)
	value, found = t.values[key]
	return value, found
}

// has reports whether the file gives the key, even with a bad value. It does not mark the key as known.
func (t *table) has(key string) bool {
	_, found := t.values[key]
	return found
}

// keys returns the sorted keys that the file gives in this table.
func (t *table) keys() []string {
	return slices.Sorted(maps.Keys(t.values))
}

func (t *table) pathOf(key string) []string {
	return append(slices.Clone(t.path), key)
}

// fail records an error at the line of a key, and the reading goes on. The empty key stands for the whole table.
func (t *table) fail(key, format string, args ...any) {
	t.doc.noteError(&Error{Line: t.doc.lineOf(t.pathOf(key)), Message: fmt.Sprintf(format, args...)})
}

// subtable returns the table under a key. If the file lacks it, the result is an empty table.
func (t *table) subtable(key string) *table {
	value, found := t.get(key)
	values, isTable := value.(map[string]any)
	path := t.pathOf(key)
	if found && !isTable {
		t.fail(key, "%s must be a table, %s", key, howToWriteTable(path))
	}
	return t.doc.openTable(path, values)
}

// howToWriteTable advises the inline form within [[nodes]], where a path holds an index that no header may have.
func howToWriteTable(path []string) string {
	if len(path) > 1 && path[0] == "nodes" {
		return fmt.Sprintf("as in %s = { NAME = VALUE }", path[len(path)-1])
	}
	return fmt.Sprintf("under a line [%s]", strings.Join(path, "."))
}

// tableArray returns the tables that are written as [[key]]. A table written as [key] counts as an array of one.
func (t *table) tableArray(key string) []*table {
	value, found := t.get(key)
	if !found {
		return nil
	}
	if _, isTable := value.(map[string]any); isTable {
		return []*table{t.subtable(key)}
	}
	items, wellFormed := value.([]any)
	var tables []*table
	for i, item := range items {
		values, isTable := item.(map[string]any)
		if !isTable {
			wellFormed = false
		}
		path := append(t.pathOf(key), strconv.Itoa(i))
		tables = append(tables, t.doc.openTable(path, values))
	}
	if !wellFormed {
		t.fail(key, "%s must be tables, each under a line [[%s]]", key, key)
	}
	return tables
}
