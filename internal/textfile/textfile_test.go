package textfile

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for saved, want := range map[string]string{
		"":                             "",
		"a":                            "a",
		"caf\xe9\n":                    "caf\xe9\n",
		"\ufeffa\r\n\u200bb\r\r\nc\r":  "a\nb\nc\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n":       "é\n",
	} {
		if got, err := Text(saved); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", saved, got, err, want)
		}
	}
	if _, err := Text("a\x00b\x00"); err == nil || !strings.Contains(err.Error(), "save the file as UTF-8") {
		t.Errorf("UTF-16 without a mark gave %v", err)
	}
}

func TestDecodeKeepsBinaryData(t *testing.T) {
	const data = "#!/bin/sh\n\x00\xff\xfe\r\n\ufeff"
	for _, saved := range []string{data, "\ufeff" + data} {
		if got, err := Decode(saved); got != data || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
