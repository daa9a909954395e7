// Package testneed lets a test state what it needs of the machine. Where that is missing, the test is skipped and
// says why. Under CI=true it fails instead, so that no test goes unrun there without anyone noticing.
package testneed

import (
	"flag"
	"os"
	"os/exec"
	"testing"
)

// Lacks ends a test that cannot run here. What names the missing thing, and completes the sentence "needs ...".
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and CI skips nothing", what)
	}
	t.Skipf("needs %s", what)
}

// Root ends the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "root")
	}
}

// Programs ends the test unless every name is on PATH.
func Programs(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Lacks(t, "the program "+name)
		}
	}
}

// Seeded is the TestMain of a package with property tests. It makes them repeatable by giving rapid a fixed seed,
// which -rapid.seed overrides, and keeps rapid from writing files of failed cases into the source tree.
func Seeded(m *testing.M) {
	setFlag("rapid.seed", "1")
	setFlag("rapid.nofailfile", "true")
	m.Run()
}

// setFlag panics if the flag does not exist, as it does not in a test that does not import rapid.
func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}
