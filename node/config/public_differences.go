package config

import (
	"fmt"
	"maps"
	"slices"
)

// PublicDifferences is Differences as any user may read it. Of a value that [Settings.Public] hides, it says only that
// it has changed. Those lines come last.
func PublicDifferences(old, updated *Settings) []string {
	lines := Differences(old.Public(), updated.Public())
	before := old.valuesByKey()
	after := updated.valuesByKey()
	shownBefore := old.Public().valuesByKey()
	shownAfter := updated.Public().valuesByKey()
	for _, key := range slices.Sorted(maps.Keys(shownAfter)) {
		if shownBefore[key] == shownAfter[key] && before[key] != after[key] {
			lines = append(lines, fmt.Sprintf("~ %s = %s (has changed)", key, shownAfter[key]))
		}
	}
	return lines
}
