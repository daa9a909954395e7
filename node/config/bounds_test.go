package config

import (
	"fmt"
	"strings"
	"testing"
)

// numbered repeats a format with the numbers from 0.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestFilesOverALimitAreRefused(t *testing.T) {
	const tooManyKeys = "over the limit of 20000 keys"
	const keyTooLong = "over the limit of 512 bytes"
	const tooManyNames = "over the limit of 250000 names or 4 MiB"
	longNames := strings.Repeat("x", 200) + "[1-30000]"
	for name, test := range map[string]struct{ text, want string }{
		"keys":          {numbered("k%d=1\n", 80_000), "line 20001: the file is " + tooManyKeys},
		"dotted keys":   {numbered("k%d.a.b.c=1\n", 6000), tooManyKeys},
		"inline keys":   {"a = [[{" + numbered("k%d=1,", 80_000) + "z=1}]]", tooManyKeys},
		"inline tables": {"nodes = [" + strings.Repeat("{},", 80_000) + "]", tooManyKeys},
		"headers":       {strings.Repeat("[[nodes]]\n", 80_000), tooManyKeys},
		"a deep key":    {strings.Repeat("a.", 400_000) + "a=1", keyTooLong},
		"a deep value":  {strings.Repeat("a={", 5000) + strings.Repeat("}", 5000), keyTooLong},
		"a long header": {"[" + strings.Repeat("a", 500_000) + "]\n" + numbered("k%d=1\n", 9000), keyTooLong},
		"partitions":    {numbered("[partitions.p%d]\n", 1001), "1001 partitions, over the limit of 1000"},
		"host lists":    {strings.Repeat("[[nodes]]\nnames='n[1-65536]'\n", 9000), "line 8: names: written out"},
		"long names":    {"[[nodes]]\nnames='" + longNames + "'", tooManyNames},
		"islands":       {"[islands]\na='" + longNames + "'", tooManyNames},
		"bad lists":     {strings.Repeat("[[nodes]]\nnames='n[1-65536],['\n", 9000), "line 2: names: host list"},
		"bytes":         {strings.Repeat("\n", maxFileSize+1), "over the limit of 1 MiB"},
	} {
		if _, err := Parse("f", []byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %.300v, want %q", name, err, test.want)
		}
	}
}

func TestAFileAtTheLimitOfKeysIsRead(t *testing.T) {
	const users = (maxKeys - 2) / 2 // The tables limits and users count too.
	f := mustParse(t, numbered("[limits.users.u%d]\ncpus = 1\n", users))
	equal(t, "users", len(f.Settings.Policy.UserLimits), users)
}

func TestAKeyOfAnInlineTableHasItsOwnLine(t *testing.T) {
	_, err := Parse("f", []byte("nodes = [\n{cpus = 1},\n{cpus = 'many'},\n]"))
	if err == nil || !strings.Contains(err.Error(), "line 3: cpus") {
		t.Error(err)
	}
}
