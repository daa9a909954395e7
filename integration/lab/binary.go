package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var built struct {
	once sync.Once
	dir  string
	err  error
}

// Binary is a skerry built from this tree, or else $SKERRY_BINARY. Any user can run it.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SKERRY_BINARY"); path != "" {
		return path
	}
	built.once.Do(func() {
		built.dir, built.err = os.MkdirTemp("/tmp", "skerry-build-")
		if built.err != nil {
			return
		}
		cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", built.dir, "skerry")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("building skerry: %w\n%s", err, output)
			return
		}
		built.err = os.Chmod(built.dir, 0o755)
	})
	check(t, built.err)
	return filepath.Join(built.dir, "skerry")
}

// Main is the TestMain of a package that uses Binary.
func Main(m *testing.M) {
	m.Run()
	if built.dir != "" {
		_ = os.RemoveAll(built.dir) // The tests are over, and nothing can be done about it.
	}
}
