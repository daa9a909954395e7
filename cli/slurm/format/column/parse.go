package column

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// ParseLetters reads a layout such as "%.10i %j", or "%all". An unknown letter is printed as it was written.
func (fields Fields[R]) ParseLetters(spec string) (*Layout[R], error) {
	if strings.EqualFold(spec, "%all") {
		return fields.everyLetter(), nil
	}
	if err := checkSpecLength(spec); err != nil {
		return nil, err
	}
	layout := &Layout[R]{}
	for {
		literal, afterPercent, found := strings.Cut(spec, "%")
		layout.addLiteral(literal)
		var c Column[R]
		afterWidth := c.readWidth(afterPercent, true)
		if !found || afterWidth == "" {
			break
		}
		letter := afterWidth[0]
		spec = afterWidth[1:]
		c.Field = fields.byLetter(letter)
		switch {
		case c.Field != nil:
			layout.Columns = append(layout.Columns, c)
		case letter == '%':
			layout.addLiteral("%")
		default:
			layout.Unknown = append(layout.Unknown, afterWidth[:1])
			layout.addLiteral("%" + strings.TrimSuffix(afterPercent, spec))
		}
	}
	layout.separators = separatorsIn(layout.Columns)
	return layout, layout.checkSize()
}

// addLiteral adds text that is printed as it is, after the columns so far.
func (l *Layout[R]) addLiteral(text string) {
	if len(l.Columns) == 0 {
		l.prefix += text
		return
	}
	l.Columns[len(l.Columns)-1].suffix += text
}

// readWidth takes "[.][#][DIGITS]" off the front of text. A dot aligns right, and "#" makes the column grow to fit.
// Where a column may not grow, a "#" starts the rest.
func (c *Column[R]) readWidth(text string, mayGrow bool) (rest string) {
	text, c.alignRight = strings.CutPrefix(text, ".")
	if mayGrow {
		text, c.growsToFit = strings.CutPrefix(text, "#")
	}
	rest = strings.TrimLeft(text, "0123456789")
	width, _ := strconv.Atoi(strings.TrimSuffix(text, rest)) // No digits give 0, and too many give the largest int.
	c.width = min(width, maxWidth)
	return rest
}

// everyLetter is the layout of "%all": each field that has a letter, with "|" between them.
func (fields Fields[R]) everyLetter() *Layout[R] {
	layout := &Layout[R]{separators: []string{"|"}}
	for _, letter := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		if field := fields.byLetter(letter); field != nil {
			layout.Columns = append(layout.Columns, Column[R]{Field: field, suffix: "|"})
		}
	}
	layout.dropLastSuffix()
	return layout
}

func (l *Layout[R]) dropLastSuffix() { l.Columns[len(l.Columns)-1].suffix = "" }

// ParseNames reads a layout such as "JobID:.10,Name:|,State", or "all". An unknown name gives a blank column.
func (fields Fields[R]) ParseNames(spec string) (*Layout[R], error) {
	const defaultWidth = 20
	if strings.EqualFold(spec, "all") {
		return fields.everyLetter(), nil
	}
	if err := checkSpecLength(spec); err != nil {
		return nil, err
	}
	layout := &Layout[R]{}
	for item := range strings.SplitSeq(spec, ",") {
		if item == "" {
			continue
		}
		name, widthAndSuffix, hasColon := strings.Cut(item, ":")
		c := Column[R]{Field: fields.byName(strings.TrimSpace(name)), width: defaultWidth}
		if hasColon {
			c.suffix = c.readWidth(widthAndSuffix, false)
		}
		if c.Field == nil {
			layout.Unknown = append(layout.Unknown, name)
			c.Field = new(Fixed[R](0, "", "", ""))
		}
		layout.Columns = append(layout.Columns, c)
	}
	layout.separators = separatorsIn(layout.Columns)
	return layout, layout.checkSize()
}

// Style is how a report separates its columns.
type Style struct {
	Parsable  bool   // Parsable puts Delimiter between the values, with no padding.
	Trailing  bool   // Trailing ends a parsable line in Delimiter too.
	Delimiter string // An empty Delimiter means "|".
}

func (s Style) delimiter() string { return cmp.Or(s.Delimiter, "|") }

// ParseReport reads a layout such as "JobID%-20,State", or "ALL". A name may be abbreviated.
func (fields Fields[R]) ParseReport(spec string, style Style) (*Layout[R], error) {
	if err := checkSpecLength(spec); err != nil {
		return nil, err
	}
	layout := &Layout[R]{markCutValues: true, underlineHeader: !style.Parsable}
	if style.Parsable {
		layout.separators = []string{style.delimiter()}
	}
	for item := range strings.FieldsFuncSeq(spec, isCommaOrSpace) {
		columns, err := fields.reportColumns(item, style)
		if err != nil {
			return nil, err
		}
		layout.Columns = append(layout.Columns, columns...)
		if err := layout.checkSize(); err != nil {
			return nil, err
		}
	}
	if len(layout.Columns) == 0 {
		return nil, fmt.Errorf("the format %.40q names no field", spec)
	}
	if style.Parsable && !style.Trailing {
		layout.dropLastSuffix()
	}
	return layout, nil
}

// reportColumns reads one "NAME[%[-]WIDTH]". That is one column, unless the name is ALL.
func (fields Fields[R]) reportColumns(item string, style Style) ([]Column[R], error) {
	name, digits, hasWidth := strings.Cut(item, "%")
	width, err := strconv.Atoi(digits)
	if hasWidth && (err != nil || width > maxWidth || width < -maxWidth) {
		return nil, fmt.Errorf("%.40q has no valid width; write one of at most %d, like %.40s%%20",
			item, maxWidth, name)
	}
	picked := fields
	if !strings.EqualFold(name, "all") {
		field := fields.byAbbreviation(name)
		if field == nil {
			return nil, fmt.Errorf("Invalid field requested: %.40q", name)
		}
		picked = Fields[R]{*field}
	}
	columns := make([]Column[R], len(picked))
	for i := range picked {
		if !hasWidth {
			width = picked[i].Width
		}
		c := Column[R]{Field: &picked[i], width: max(width, -width), alignRight: width > 0, suffix: " "}
		if style.Parsable {
			c.width = 0
			c.suffix = style.delimiter()
		}
		columns[i] = c
	}
	return columns, nil
}

func isCommaOrSpace(r rune) bool { return r == ',' || r == ' ' }
