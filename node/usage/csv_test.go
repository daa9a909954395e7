package usage

import "testing"

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"physics": "physics", "Ökologie": "Ökologie",
		"=SUM(A1)": "'=SUM(A1)", "+1": "'+1", "-x": "'-x", "@x": "'@x", " =1": "' =1",
		"007": "'007", "1-2": "'1-2", "a;=1": "a;'=1",
	} {
		if got := asCellText(name); got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}
