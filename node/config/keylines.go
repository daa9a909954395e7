package config

// This file goes through the keys of a file before it is decoded. That finds the line of each key, which decoding
// does not tell, and refuses a file with so many keys that decoding would be slow.

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// joinPath makes one map key of a path such as partitions, debug, nodes. A dot would not do, as a key may hold one.
func joinPath(path []string) string {
	return strings.Join(path, "\x00")
}

// keyPlaces says where each key is first written, under the joinPath of the key.
type keyPlaces struct {
	lines map[string]int
	// places counts the keys before each, since several may share a line.
	places map[string]int
}

// keyScanner notes the keys of a file in the order in which they are written.
// In a path, a table of an array is named by its index, so the second [[nodes]] has the path nodes, 1.
type keyScanner struct {
	text []byte
	// line is the number of the line that holds the byte at offset, which is where the latest key starts.
	line   int
	offset int

	keyPlaces
	// arrayLengths counts the [[array]] headers so far, under the joinPath of each array.
	arrayLengths map[string]int
	// currentTable is the path of the latest header.
	currentTable []string
	// count is how many keys and tables there have been.
	count int
}

// findKeyLines returns where each key is first written.
// It stops at a mistake of syntax, and leaves that for the decoder to report.
func findKeyLines(text []byte) (keyPlaces, *Error) {
	s := keyScanner{
		text:         text,
		line:         1,
		keyPlaces:    keyPlaces{lines: map[string]int{}, places: map[string]int{}},
		arrayLengths: map[string]int{},
	}
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		if err := s.scanExpression(parser.Expression()); err != nil {
			return keyPlaces{}, &Error{Line: s.line, Message: err.Error()}
		}
	}
	return s.keyPlaces, nil
}

// scanExpression takes a [table] header, an [[array]] header, or a key with its value.
func (s *keyScanner) scanExpression(expression *unstable.Node) error {
	if expression.Kind == unstable.KeyValue {
		return s.scanKeyValue(s.currentTable, expression)
	}
	path, err := s.scanKey(nil, expression)
	if err != nil {
		return err
	}
	if expression.Kind == unstable.ArrayTable {
		array := joinPath(path)
		path = append(path, strconv.Itoa(s.arrayLengths[array]))
		s.arrayLengths[array]++
		s.lines[joinPath(path)] = s.line
	}
	s.currentTable = path
	return nil
}

func (s *keyScanner) scanKeyValue(table []string, keyValue *unstable.Node) error {
	path, err := s.scanKey(table, keyValue)
	if err != nil {
		return err
	}
	return s.scanValue(path, keyValue.Value())
}

// scanKey notes each part of a node's dotted key, and returns the path of the whole.
func (s *keyScanner) scanKey(table []string, node *unstable.Node) ([]string, error) {
	path := slices.Clone(table)
	parts := node.Key()
	for parts.Next() {
		part := parts.Node()
		s.advanceTo(int(part.Raw.Offset))
		path = append(path, string(part.Data))
		key := joinPath(path)
		if len(key) > maxKeyLength {
			return nil, fmt.Errorf("with the names of its tables, a key is over the limit of %d bytes; shorten it",
				maxKeyLength)
		}
		isNew := s.lines[key] == 0
		if isNew {
			s.lines[key] = s.line
			s.places[key] = s.count
		}
		// The tables that lead to a key count only once, however many keys they lead to.
		if isNew || parts.IsLast() {
			if err := s.countKey(); err != nil {
				return nil, err
			}
		}
	}
	return path, nil
}

// scanValue goes through the keys of the inline tables in a value.
func (s *keyScanner) scanValue(path []string, value *unstable.Node) error {
	if value.Kind == unstable.InlineTable {
		if err := s.countKey(); err != nil {
			return err
		}
	}
	children := value.Children()
	for index := 0; children.Next(); index++ {
		var err error
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			err = s.scanKeyValue(path, child)
		case unstable.InlineTable:
			err = s.scanValue(append(slices.Clip(path), strconv.Itoa(index)), child)
		case unstable.Array:
			err = s.scanValue(path, child) // No key takes lists of lists, so their paths need not be exact.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *keyScanner) advanceTo(offset int) {
	s.line += bytes.Count(s.text[s.offset:offset], []byte("\n"))
	s.offset = offset
}

func (s *keyScanner) countKey() error {
	s.count++
	if s.count > maxKeys {
		const format = "the file is over the limit of %d keys and tables; " +
			"give like nodes one [[nodes]] table, and like users one [limits.groups.NAME]"
		return fmt.Errorf(format, maxKeys)
	}
	return nil
}
