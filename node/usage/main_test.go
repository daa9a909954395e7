package usage

import (
	"testing"

	"skerry/internal/testneed"
)

func TestMain(m *testing.M) { testneed.Seeded(m) }
