package column

import (
	"bufio"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func sample() Fields[string] {
	return Fields[string]{
		{Letter: 'j', Name: "Name", Header: "NAME", Width: -6, Text: func(s string) string { return s }},
		{
			Letter:  'L',
			Name:    "Length",
			Width:   3,
			Text:    func(s string) string { return strconv.Itoa(len(s)) },
			SortKey: func(s string) int64 { return int64(len(s)) },
		},
	}
}

func byLetters(t *testing.T, spec string) *Layout[string] {
	t.Helper()
	l, err := sample().ParseLetters(spec)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func byNames(t *testing.T, spec string) *Layout[string] {
	t.Helper()
	l, err := sample().ParseNames(spec)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func printed(t *testing.T, l *Layout[string], rows ...string) string {
	t.Helper()
	var text strings.Builder
	w := bufio.NewWriter(&text)
	l.Print(w, rows, true)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestLayouts(t *testing.T) {
	report := func(format string, style Style) *Layout[string] {
		l, err := sample().ParseReport(format, style)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	for want, l := range map[string]*Layout[string]{
		"<NAM|   NAME>\n<grö| größer>\n":               byLetters(t, "<%3j|%.7j>"),
		"NAME  % %?\ngrößer% %?\n":                     byLetters(t, "%#j%% %?%"),
		"NAME|Length\ngrößer|8\n":                      byLetters(t, "%all"),
		"NAME\x1f Length\ngrößer\x1f      8\n":         byNames(t, "name:\x1f,LENGTH:.7,"),
		"NAME                \ngrößer              \n": byNames(t, "name"),
		"NAME Len \n---- --- \ngrö+   8 \n":            report("name%4,len", Style{}),
		"NAME;Length;\ngrößer;8;\n": report("ALL%1",
			Style{Parsable: true, Trailing: true, Delimiter: ";"}),
	} {
		if got := printed(t, l, "größer"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, format := range []string{"", "colour", "name%wide", "name%99999999"} {
		if _, err := sample().ParseReport(format, Style{}); err == nil {
			t.Errorf("the format %q was accepted", format)
		}
	}
}

func TestOrder(t *testing.T) {
	for spec, want := range map[string]string{
		"j": "b n9 n10", "-L,j": "n10 n9 b", "+L-j": "b n9 n10", "-name": "n10 n9 b",
	} {
		order, err := sample().ParseOrder(spec)
		rows := []string{"n10", "b", "n9"}
		order.Sort(rows)
		if err != nil || !slices.Equal(rows, strings.Fields(want)) {
			t.Errorf("%s: got %v, %v; want %s", spec, rows, err, want)
		}
	}
}

// Whatever the format, a value adds no control character of its own.
func FuzzFormat(f *testing.F) {
	f.Add("%.10j %L", "a\x1b[2J\n")
	f.Add("name:.3|,length", "\u009b\xff")
	f.Fuzz(func(t *testing.T, format, value string) {
		if strings.ContainsAny(format, "\n\x1b") || len(format) > 100 {
			return
		}
		for _, l := range []*Layout[string]{byLetters(t, format), byNames(t, format)} {
			if got := printed(t, l, value); strings.Count(got, "\n") != 2 || strings.Contains(got, "\x1b") {
				t.Errorf("printed %q", got)
			}
		}
	})
}
