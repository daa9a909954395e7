package column

import (
	"strings"
	"testing"

	"skerry/job"
)

// Whatever the delimiter, a value and the delimiter after it are cut at just that place.
func FuzzSeparator(f *testing.F) {
	for _, seed := range [][2]string{
		{"p|q", "|"}, {"a|", "||"}, {`a\b`, `\`}, {"a,b", ","}, {"x7", "7"}, {"a¦b", "¦"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, value, separator string) {
		if separator == "" || strings.ContainsRune(separator, '\ufffd') {
			return
		}
		safe := escapeSeparator(job.Printable(value), separator)
		if strings.Index(safe+separator, separator) != len(safe) {
			t.Errorf("%q became %q", value, safe)
		}
	})
}
