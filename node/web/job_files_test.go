package web

import "testing"

func TestOutputIsShownAsATerminalLeavesIt(t *testing.T) {
	for output, want := range map[string]string{
		"a\tb\r\nc\n":              "a\tb\nc\n",
		"10%\r50%\r\x1b[32m100%\r": "100%",
		"bell\a":                   `bell\a`,
	} {
		if got := asOnTerminal(output); got != want {
			t.Errorf("%q becomes %q, want %q", output, got, want)
		}
	}
}
