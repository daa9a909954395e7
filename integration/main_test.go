// Package integration tests the built binary as its users meet it. Most tests
// start real daemons on the hosts of package lab, and so need root.
package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"skerry/integration/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// runTool returns the output of a program that has to succeed in dir.
func runTool(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return string(output)
}

// absolute names a file of this directory for a program that starts in another.
func absolute(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// cached names a directory that is kept between runs, for what tests download.
func cached(t *testing.T, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "skerry", name)
}
