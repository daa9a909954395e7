package format

import (
	"fmt"
	"strings"
	"time"
)

// strftime writes a time as the C function does in the C locale. A conversion that it lacks is left as it is.
func strftime(t time.Time, pattern string) string {
	var text strings.Builder
	for {
		literal, rest, _ := strings.Cut(pattern, "%")
		text.WriteString(literal)
		if rest == "" {
			return text.String()
		}
		text.WriteString(convertTime(t, rest[:1]))
		pattern = rest[1:]
	}
}

// convertTime writes what one letter after a % stands for.
func convertTime(t time.Time, letter string) string {
	switch letter {
	case "s":
		return Int(t.Unix())
	case "k":
		return fmt.Sprintf("%2d", t.Hour())
	case "%":
		return "%"
	}
	for _, conversion := range strftimeLayouts {
		if conversion.letter == letter {
			return t.Format(conversion.layout)
		}
	}
	return "%" + letter
}

// strftimeLayouts has the conversions for which package time has a layout.
var strftimeLayouts = [...]struct{ letter, layout string }{
	{"a", "Mon"}, {"A", "Monday"},
	{"b", "Jan"}, {"h", "Jan"}, {"B", "January"}, {"m", "01"},
	{"d", "02"}, {"e", "_2"}, {"j", "002"},
	{"y", "06"}, {"Y", "2006"},
	{"H", "15"}, {"I", "03"}, {"M", "04"}, {"S", "05"}, {"p", "PM"}, {"P", "pm"},
	{"z", "-0700"}, {"Z", "MST"},
	{"D", "01/02/06"}, {"x", "01/02/06"}, {"F", time.DateOnly},
	{"r", "03:04:05 PM"}, {"R", "15:04"}, {"T", time.TimeOnly}, {"X", time.TimeOnly},
	{"c", time.ANSIC},
}
