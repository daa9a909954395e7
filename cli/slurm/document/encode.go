package document

// This file writes what json.MarshalIndent would, without its reflection. A job has some 300 values, and the daemon
// writes them for every job of the queue. Values of the rarer types still go through that function.

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
)

const indent = "  "

// encoder collects indented JSON, in which all that a terminal would act on is escaped.
type encoder struct {
	text  []byte
	depth int
	err   error // It is the first, and the text is then of no use.
}

func (e *encoder) add(text string) { e.text = append(e.text, text...) }

func (e *encoder) newLine() {
	e.add("\n")
	for range e.depth {
		e.add(indent)
	}
}

func (e *encoder) value(value any) {
	switch value := value.(type) {
	case string:
		e.string(value)
	case bool:
		e.text = strconv.AppendBool(e.text, value)
	case int:
		e.text = strconv.AppendInt(e.text, int64(value), 10)
	case int64:
		e.text = strconv.AppendInt(e.text, value, 10)
	case Number[int64]:
		e.number(value)
	case Object:
		e.object(value)
	case []Object:
		e.sequence("[", "]", len(value), func(i int) { e.object(value[i]) })
	case []string:
		e.sequence("[", "]", len(value), func(i int) { e.string(value[i]) })
	default:
		e.general(value)
	}
}

func (e *encoder) general(value any) {
	encoded, err := json.MarshalIndent(value, strings.Repeat(indent, e.depth), indent)
	if e.err == nil {
		e.err = err
	}
	e.text = append(e.text, job.PrintableJSON(encoded)...)
}

func (e *encoder) string(text string) {
	needsEscape := func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	}
	if strings.ContainsFunc(text, needsEscape) {
		e.general(text)
		return
	}
	e.add(`"`)
	e.add(text)
	e.add(`"`)
}

// sequence writes items between brackets, each on its own line.
func (e *encoder) sequence(opening, closing string, count int, item func(int)) {
	e.add(opening)
	e.depth++
	for i := range count {
		if i > 0 {
			e.add(",")
		}
		e.newLine()
		item(i)
	}
	e.depth--
	if count > 0 {
		e.newLine()
	}
	e.add(closing)
}

func (e *encoder) object(object Object) {
	if object == nil {
		e.add("null")
		return
	}
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	e.sequence("{", "}", len(names), func(i int) {
		e.string(names[i])
		e.add(": ")
		e.value(object[names[i]])
	})
}

func (e *encoder) number(n Number[int64]) {
	names := [...]string{`"set": `, `"infinite": `, `"number": `}
	values := [...]string{strconv.FormatBool(n.Set), strconv.FormatBool(n.Infinite), strconv.FormatInt(n.Number, 10)}
	e.sequence("{", "}", len(names), func(i int) {
		e.add(names[i])
		e.add(values[i])
	})
}
