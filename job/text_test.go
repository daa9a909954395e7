package job

import (
	"encoding/json"
	"testing"
)

func TestPrintableJSON(t *testing.T) {
	const name = "é\x1b\x7f\u009b\u202e\u2028"
	document, err := json.Marshal(name)
	if err != nil {
		t.Fatal(err)
	}
	safe := PrintableJSON(document)
	if want := `"é\u001b\u007f\u009b\u202e\u2028"`; string(safe) != want {
		t.Errorf("got %s, want %s", safe, want)
	}
	var back string
	if err := json.Unmarshal(safe, &back); err != nil || back != name {
		t.Errorf("it reads back as %q, %v", back, err)
	}
}

func TestLineSeparatorsAreEscaped(t *testing.T) {
	if got := Printable("a\u2028b\u2029"); got != `a\u2028b\u2029` {
		t.Errorf("got %q", got)
	}
}
