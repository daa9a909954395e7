package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestIndexingNeverChangesTheOpenSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var j Job
		for range 200 {
			switch action := rapid.IntRange(0, 99).Draw(t, "action"); {
			case action == 99:
				j.Steps = nil
				j.IndexOpenSteps()
			case action%2 == 0 || len(j.Steps) == 0:
				j.Steps = append(j.Steps, &Step{State: Running})
			case action%3 == 0:
				j.IndexOpenSteps()
			default:
				rapid.SampledFrom(j.Steps).Draw(t, "ended").State = Completed
			}
			want := slices.DeleteFunc(slices.Clone(j.Steps), func(s *Step) bool { return s.State != Running })
			if got := slices.Collect(j.OpenSteps()); !slices.Equal(got, want) {
				t.Fatalf("got %d open steps, want %d", len(got), len(want))
			}
		}
	})
}
