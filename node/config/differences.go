package config

// This file compares two files, for `skerry reload` and `skerry check`.

import (
	"fmt"
	"maps"
	"slices"
)

// Differences says what a reload would change, with a line for each key: "+" marks one that is added, "-" one that
// is removed and "~" one that changes. The result is empty only if the settings are equal.
func Differences(old, updated *Settings) []string {
	before := old.valuesByKey()
	after := updated.valuesByKey()
	either := maps.Clone(before)
	maps.Copy(either, after)

	var lines []string
	for _, key := range slices.Sorted(maps.Keys(either)) {
		oldValue, wasSet := before[key]
		newValue, isSet := after[key]
		switch {
		case !wasSet:
			lines = append(lines, fmt.Sprintf("+ %s = %s", key, newValue))
		case !isSet:
			lines = append(lines, fmt.Sprintf("- %s = %s", key, oldValue))
		case oldValue != newValue:
			lines = append(lines, fmt.Sprintf("~ %s = %s (was %s)", key, newValue, oldValue))
		}
	}
	// Sizes and times are rounded as they are printed, so unequal settings can have equal texts.
	if len(lines) == 0 && old.Digest() != updated.Digest() {
		return []string{"~ settings that differ only in their finer digits"}
	}
	return lines
}

// Unapplied names, in sorted order, the local keys whose values differ from those that the daemon started with.
// Only a restart puts them in force. It gives no values, since one of them is the secret.
func Unapplied(started, updated *Local) []string {
	var keys []string
	if started.Network != updated.Network {
		keys = append(keys, "network")
	}
	if !slices.Equal(started.Peers, updated.Peers) {
		keys = append(keys, "peers")
	}
	if started.Port != updated.Port {
		keys = append(keys, "port")
	}
	if !slices.Equal(started.Secret, updated.Secret) {
		keys = append(keys, "secret")
	}
	return append(keys, started.Web.differingKeys(&updated.Web)...)
}
