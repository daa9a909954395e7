package reload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAFileMendedByChmodIsReadAgain(t *testing.T) {
	t.Parallel()
	f := NewFile(filepath.Join(t.TempDir(), "skerry.toml"))
	text := "peers = \"n[1-3]\"\nsecret = \"" + strings.Repeat("Ab3x", 10) + "Ab0=\"\n"
	if err := os.WriteFile(f.path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := f.Load()
	if err != nil {
		t.Fatal(err)
	}
	chmod := func(mode os.FileMode) {
		if err := os.Chmod(f.path, mode); err != nil {
			t.Fatal(err)
		}
	}
	await := func(digest string) {
		for deadline := time.Now().Add(time.Minute); f.Digest() != digest; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the digest stays %q, not %q", f.Digest(), digest)
			}
		}
	}
	chmod(0o644)
	go f.Watch(t.Context())
	await("unreadable")
	chmod(0o600)
	await(file.Settings.Digest())
}
