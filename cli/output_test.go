package cli

import (
	"strings"
	"testing"
)

func TestAnotherUsersOutputCannotDriveTheTerminal(t *testing.T) {
	const output = "é\t50%\r\x1b[2J\u009b\xff\n"
	var shown strings.Builder
	n, err := copyEscaped(&shown, strings.NewReader(output))
	if want := "é\t50%\r\\x1b[2J\\u009b\ufffd\n"; err != nil || n != int64(len(output)) || shown.String() != want {
		t.Errorf("%d bytes gave %q, want %q: %v", n, shown.String(), want, err)
	}
}
