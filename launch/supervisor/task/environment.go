package task

import (
	"slices"
	"strings"
)

// Environment is a process's variables: those that it inherits from the submitter, and those that stages set on top.
// Each is a NAME=VALUE pair.
type Environment struct {
	inherited []string
	set       []string // Of those with one name, the last counts.
}

// Set gives a value to a variable.
func (e *Environment) Set(name, value string) { e.set = append(e.set, name+"="+value) }

// SetPairs is Set for NAME=VALUE pairs.
func (e *Environment) SetPairs(pairs []string) { e.set = append(e.set, pairs...) }

// Lookup returns the value of a variable, and reports whether it has one.
func (e *Environment) Lookup(name string) (value string, found bool) {
	prefix := name + "="
	for _, pairs := range [][]string{e.set, e.inherited} {
		for _, pair := range slices.Backward(pairs) {
			if value, found := strings.CutPrefix(pair, prefix); found {
				return value, true
			}
		}
	}
	return "", false
}

// Pairs is the list for execve(2).
func (e *Environment) Pairs() []string { return overlay(e.inherited, e.set) }

// clone is cheap, since nothing changes a pair that is already there.
func (e *Environment) clone() Environment {
	return Environment{inherited: e.inherited, set: slices.Clip(e.set)}
}

// overlay returns the pairs of base whose names are not in top, and then the last pair of each name in top.
func overlay(base, top []string) []string {
	lastInTop := make(map[string]int, len(top))
	for i, pair := range top {
		lastInTop[nameOf(pair)] = i
	}
	merged := make([]string, 0, len(base)+len(top))
	for _, pair := range base {
		if _, replaced := lastInTop[nameOf(pair)]; !replaced {
			merged = append(merged, pair)
		}
	}
	for i, pair := range top {
		if lastInTop[nameOf(pair)] == i {
			merged = append(merged, pair)
		}
	}
	return merged
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}
