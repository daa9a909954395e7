package slurm

import (
	"testing"

	"skerry/job/testneed"
)

func TestMain(m *testing.M) { testneed.Seeded(m) }
