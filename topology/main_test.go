package topology

import (
	"testing"

	"skerry/internal/testneed"
)

func TestMain(m *testing.M) { testneed.Seeded(m) }
