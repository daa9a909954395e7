package column

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxSize keeps a slip of the finger from filling memory with spaces.
const maxSize = 1 << 16

func (f Fields[R]) first(match func(*Field[R]) bool) *Field[R] {
	for i := range f {
		if match(&f[i]) {
			return &f[i]
		}
	}
	return nil
}

func (f Fields[R]) lettered(letter byte) *Field[R] {
	return f.first(func(field *Field[R]) bool { return letter != 0 && field.Letter == letter })
}

func (f Fields[R]) named(name string) *Field[R] {
	return f.first(func(field *Field[R]) bool { return name != "" && strings.EqualFold(field.Name, name) })
}

// abbreviated takes a whole name, or else the first that starts with it.
func (f Fields[R]) abbreviated(name string) *Field[R] {
	return cmp.Or(f.named(name), f.first(func(field *Field[R]) bool {
		return name != "" && len(name) < len(field.Name) && strings.EqualFold(field.Name[:len(name)], name)
	}))
}

// readSize takes "[.][#][DIGITS]" off the front of text. With "#", the column grows to fit its values.
func (c *Column[R]) readSize(text string) (rest string) {
	text, c.Right = strings.CutPrefix(text, ".")
	text, c.Fit = strings.CutPrefix(text, "#")
	rest = strings.TrimLeft(text, "0123456789")
	size, _ := strconv.Atoi(text[:len(text)-len(rest)]) // No digits give 0, and too many the largest int.
	c.Size = min(size, maxSize)
	return rest
}

// Letters reads a format such as "%.10i %j", or "%all".
func (f Fields[R]) Letters(format string) *Layout[R] {
	l := &Layout[R]{}
	if strings.EqualFold(format, "%all") {
		return f.everyLetter()
	}
	literal := &l.Prefix
	for {
		before, after, found := strings.Cut(format, "%")
		*literal += before
		var c Column[R]
		rest := c.readSize(after)
		if !found || rest == "" {
			l.separators = separatorsIn(l.Columns)
			return l
		}
		format = rest[1:]
		c.Field = f.lettered(rest[0])
		switch {
		case c.Field != nil:
			l.Columns = append(l.Columns, c)
			literal = &l.Columns[len(l.Columns)-1].Suffix
		case rest[0] == '%':
			*literal += "%"
		default:
			l.Unknown = append(l.Unknown, rest[:1])
			*literal += "%" + after[:len(after)-len(format)]
		}
	}
}

func (f Fields[R]) everyLetter() *Layout[R] {
	l := &Layout[R]{separators: []string{"|"}}
	for _, letter := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		if field := f.lettered(letter); field != nil {
			l.Columns = append(l.Columns, Column[R]{Field: field, Suffix: "|"})
		}
	}
	l.Columns[len(l.Columns)-1].Suffix = ""
	return l
}

// Names reads a format such as "JobID:.10,Name:|,State". A column with no colon is 20 wide.
func (f Fields[R]) Names(format string) *Layout[R] {
	if strings.EqualFold(format, "all") {
		return f.everyLetter()
	}
	l := &Layout[R]{}
	for word := range strings.FieldsFuncSeq(format, func(r rune) bool { return r == ',' }) {
		name, shape, shaped := strings.Cut(word, ":")
		c := Column[R]{Field: f.named(strings.TrimSpace(name)), Size: 20}
		if shaped {
			c.Suffix = c.readSize(shape)
		}
		if c.Field == nil {
			l.Unknown = append(l.Unknown, name)
			c.Field = &Field[R]{Text: func(R) string { return "" }}
		}
		l.Columns = append(l.Columns, c)
	}
	l.separators = separatorsIn(l.Columns)
	return l
}

// Style is how a Report separates its columns.
type Style struct {
	Parsable  bool   // No padding, and Delimiter between the values.
	Trailing  bool   // A parsable line also ends in Delimiter.
	Delimiter string // Empty means "|".
}

// Report reads a format such as "JobID%-20,State", or "ALL". A name may be cut short.
func (f Fields[R]) Report(format string, style Style) (*Layout[R], error) {
	l := &Layout[R]{report: true, ruled: !style.Parsable}
	if style.Parsable {
		l.separators = []string{cmp.Or(style.Delimiter, "|")}
	}
	for word := range strings.FieldsFuncSeq(format, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, digits, sized := strings.Cut(word, "%")
		size, err := strconv.Atoi(digits)
		if sized && (err != nil || size > maxSize || size < -maxSize) {
			return nil, fmt.Errorf("%.40q has no valid width; write one like %.40s%%20", word, name)
		}
		picked := f
		if !strings.EqualFold(name, "all") {
			field := f.abbreviated(name)
			if field == nil {
				return nil, fmt.Errorf("Invalid field requested: %.40q", name)
			}
			picked = Fields[R]{*field}
		}
		for i := range picked {
			if !sized {
				size = picked[i].Width
			}
			c := Column[R]{Field: &picked[i], Size: max(size, -size), Right: size > 0, Suffix: " "}
			if style.Parsable {
				c.Size = 0
				c.Suffix = cmp.Or(style.Delimiter, "|")
			}
			l.Columns = append(l.Columns, c)
		}
	}
	if len(l.Columns) == 0 {
		return nil, fmt.Errorf("the format %.40q names no field", format)
	}
	if style.Parsable && !style.Trailing {
		l.Columns[len(l.Columns)-1].Suffix = ""
	}
	return l, nil
}

// Catalogue lists the names four to a line, as --helpformat does.
func (f Fields[R]) Catalogue() string {
	var text strings.Builder
	for line := range slices.Chunk(f, 4) {
		cells := make([]string, len(line))
		for i, field := range line {
			cells[i] = fmt.Sprintf("%-19s", field.Name)
		}
		text.WriteString(strings.Join(cells, " ") + "\n")
	}
	return text.String()
}
