package usage

import (
	"cmp"
	"flag"
	"os"
	"testing"
)

// TestMain makes the property tests repeatable. -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
