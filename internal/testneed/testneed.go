// Package testneed lets a test state what it needs of the machine. A test that
// lacks it is skipped and says why; under CI=true it fails instead.
package testneed

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"testing"
)

// Lacks ends a test that cannot run here for want of what.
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

// Seeded is the TestMain of a package with property tests, which it makes repeatable. -rapid.seed overrides it.
func Seeded(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}
