package sched

import (
	"flag"
	"testing"

	"skerry/internal/testneed"
)

// TestMain asks for more cases than usual, since few random jobs reach a corner. -rapid.checks overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.checks", "1500"); err != nil {
		panic(err)
	}
	testneed.Seeded(m)
}
