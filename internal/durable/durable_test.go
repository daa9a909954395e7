package durable

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestTheFirstCopiesAndTheLatestAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if name, err := SetAside(path, ".old"); name != "" || err != nil {
		t.Fatalf("with no file: got %q, %v", name, err)
	}
	for n := 1; n <= 7; n++ {
		if err := os.WriteFile(path, []byte(strconv.Itoa(n)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := SetAside(path, ".old"); err != nil {
			t.Fatal(err)
		}
	}
	names, _ := filepath.Glob(path + "*")
	kept := ""
	for _, name := range names {
		content, _ := os.ReadFile(name)
		kept += string(content)
	}
	if kept != "12347" {
		t.Errorf("%v hold %q", names, kept)
	}
}
