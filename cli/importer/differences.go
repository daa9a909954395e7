package importer

// This file lists what will behave differently, for the top of the config file and for the terminal.

import (
	"fmt"
	"slices"
	"strings"

	"skerry/job"
)

const (
	differencesHeading = "What will behave differently:"
	differencesFooter  = `What differs on every cluster is in docs/slurm.md, under "What users will notice".`
)

// difference is one way in which the cluster will not do as Slurm did.
type difference struct {
	what string
	// settings are those that it comes from. It has none if it comes from a default of Slurm's.
	settings []*setting
}

// differs records a difference under the settings that it comes from, which may be nil.
func (c *converter) differs(what string, from ...*setting) {
	from = slices.DeleteFunc(from, func(s *setting) bool { return s == nil })
	for _, s := range from {
		s.markDropped(what)
	}
	if !c.isNoted[what] {
		c.isNoted[what] = true
		c.notes = append(c.notes, what)
	}
}

// differences lists those that differs recorded, in that order, since they matter most. Then come those of the other
// settings that were not used, and last the settings of which nothing is known.
func (c *converter) differences() []*difference {
	var all []*difference
	byText := map[string]*difference{}
	find := func(what string) *difference {
		if byText[what] == nil {
			byText[what] = &difference{what: what}
			all = append(all, byText[what])
		}
		return byText[what]
	}
	for _, note := range c.notes {
		find(note)
	}
	unknown := &difference{what: "skerry has nothing like these"}
	for _, s := range c.settings {
		if s.used || isUnneeded(s) {
			continue
		}
		explanations := explanationsOf(s)
		for _, what := range explanations {
			d := find(what)
			d.settings = append(d.settings, s)
		}
		if len(explanations) == 0 {
			unknown.settings = append(unknown.settings, s)
		}
	}
	if len(unknown.settings) > 0 {
		all = append(all, unknown)
	}
	return all
}

// listDifferences gives each difference with some of its settings, and only counts those that are over the bounds.
func listDifferences(differences []*difference, mostDifferences, mostSettingsOfEach int) []string {
	lines := []string{differencesHeading}
	room := maxListedAsLost
	for _, d := range differences[:min(len(differences), mostDifferences)] {
		lines = append(lines, "- "+job.Printable(d.what))
		listed := min(len(d.settings), mostSettingsOfEach, room)
		room -= listed
		for _, s := range d.settings[:listed] {
			lines = append(lines, "    "+job.Printable(describeSetting(s)))
		}
		if listed < len(d.settings) {
			lines = append(lines, fmt.Sprintf("    and %d more", len(d.settings)-listed))
		}
	}
	if len(differences) > mostDifferences {
		lines = append(lines, fmt.Sprintf("- and %d more", len(differences)-mostDifferences))
	}
	return append(lines, differencesFooter)
}

// differencesAsComments is the start of the config file.
func differencesAsComments(differences []*difference) string {
	return "# " + strings.Join(listDifferences(differences, maxListedAsLost, maxListedAsLost), "\n# ") + "\n\n"
}

// summarize is the shorter list for the terminal.
func summarize(differences []*difference) string {
	const mostDifferences = 100
	const mostSettingsOfEach = 3
	lines := listDifferences(differences, mostDifferences, mostSettingsOfEach)
	return strings.Join(lines, "\n") + "\nThe new file starts with the whole list.\n"
}

// describeSetting gives a setting with its file and line.
func describeSetting(s *setting) string {
	text := fmt.Sprintf("%.80s=%.120s", s.key, s.value)
	if isPassword := strings.HasSuffix(strings.ToLower(s.key), "pass"); isPassword {
		text = fmt.Sprintf("%.80s=...", s.key)
	}
	return s.location + ": " + strings.TrimSpace(fmt.Sprintf("%.120s %s", s.subject, text))
}
