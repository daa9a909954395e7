package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// buildDir holds the binary of this tree, once a test has asked for it. Main removes it.
var buildDir string

// buildOnce builds the binary for the first test that needs it, and makes the others wait for that.
var buildOnce = sync.OnceValue(buildBinary)

// Binary returns the path of a skerry that any user can run. It is $SKERRY_BINARY, or else built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SKERRY_BINARY"); path != "" {
		return path
	}
	requireNoError(t, buildOnce())
	return filepath.Join(buildDir, "skerry")
}

func buildBinary() error {
	dir, err := os.MkdirTemp(sharedTempDir, "skerry-build-")
	if err != nil {
		return err
	}
	buildDir = dir
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", dir, "skerry")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building skerry: %w\n%s", err, output)
	}
	return os.Chmod(dir, 0o755)
}

// Main is the TestMain of a package that uses [Binary]. It runs the tests and then removes the binary.
func Main(m *testing.M) {
	m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir) // The tests are over, so there is none left to fail.
	}
}
