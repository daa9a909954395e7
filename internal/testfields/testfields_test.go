package testfields

import (
	"fmt"
	"slices"
	"testing"
)

type part struct {
	Listed    string
	Forgotten []int
	Next      *part
}

type whole struct {
	Count int
	Parts []*part
}

// failures collects what a check would report.
type failures struct {
	testing.TB
	messages []string
}

func (f *failures) Errorf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

func TestAForgottenFieldAndANeedlessExceptionFail(t *testing.T) {
	got := &failures{TB: t}
	Rule[whole]{
		Holds:      func(before, after *whole) bool { return before.Count != after.Count },
		Exceptions: []string{"Parts.Listed", "Count"},
		Decide:     "decide",
	}.Check(got)
	want := []string{
		"testfields.whole.Parts.Forgotten: decide",
		"Count is listed as an exception, but it follows the rule or no longer exists",
	}
	if !slices.Equal(got.messages, want) {
		t.Errorf("got %q", got.messages)
	}
}
