package logs

import (
	"strings"
	"testing"
)

func TestTheLastLinesAreThoseOfTail(t *testing.T) {
	long := strings.Repeat("x", searchBlock-1) + "\n"
	for i, c := range []struct {
		file  string
		lines int
		want  string
	}{
		{"", 3, ""},
		{"\n", 1, "\n"},
		{"a\nb\n", 0, ""},
		{"a\nb\n", 1, "b\n"},
		{"a\nb", 1, "b"},
		{"\na\n\n", 2, "a\n\n"},
		{"\na\n", 1, "a\n"},
		{"a\nb\n", 5, "a\nb\n"},
		{"a\n" + long + long, 2, long + long},
		{"a\nb" + long, 1, "b" + long},
	} {
		tail, err := findTail(strings.NewReader(c.file), int64(len(c.file)), LastLines{Count: c.lines})
		if err != nil || tail.Cut || c.file[tail.Offset:] != c.want {
			t.Errorf("case %d gives %+v and %v", i, tail, err)
		}
	}
}

func TestTheTextOfAnEndlessLineIsBounded(t *testing.T) {
	file := strings.Repeat("50%\r", maxText) + "done"
	tail, err := findTail(strings.NewReader(file), int64(len(file)), LastLines{Count: 1, WithText: true})
	if err != nil || !tail.Cut || len(tail.Text) != maxText || !strings.HasSuffix(string(tail.Text), "done") {
		t.Errorf("got %d bytes, cut: %v, and %v", len(tail.Text), tail.Cut, err)
	}
}
