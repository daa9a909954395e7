package option

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// ErrUnknown ends the error for a long option that is like none in the table.
var ErrUnknown = errors.New("--help lists the options")

// Table is all the options of one command. Its order shows in the errors that list or suggest options.
type Table []Option

// Describe lists the options in the order of their names.
func (t Table) Describe() []Description {
	descriptions := make([]Description, len(t))
	for i := range t {
		descriptions[i] = t[i].Description
	}
	sortKey := func(d Description) string { return strings.ToLower(strings.TrimLeft(d.Name(), "-")) }
	slices.SortStableFunc(descriptions, func(a, b Description) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return descriptions
}

// AddVariables lets more variables stand for the option of the given long name, which must be in the table.
func (t Table) AddVariables(long string, variables ...string) {
	at := slices.IndexFunc(t, func(o Option) bool { return slices.Contains(o.Long, long) })
	t[at].Env = append(t[at].Env, variables...)
}

// Replace puts an option in the place of the one with the same name, which must be in the table.
func (t Table) Replace(replacement Option) Table {
	at := slices.IndexFunc(t, func(o Option) bool { return o.Name() == replacement.Name() })
	t[at] = replacement
	return t
}

// Environment reads the table's input variables. An empty one counts only where
// the option needs no value, and "0" or "no" leaves a flag off.
func (t Table) Environment(lookup func(name string) (string, bool)) []Setting {
	var settings []Setting
	for i := range t {
		o := &t[i]
		for _, name := range o.Env {
			value, found := lookup(name)
			turnedOff := o.isFlag() && (value == "0" || strings.EqualFold(value, "no"))
			lacksValue := o.needsValue() && value == ""
			if found && !turnedOff && !lacksValue {
				settings = append(settings, Setting{Option: o, Text: value, Source: "$" + name})
			}
		}
	}
	return settings
}

// findShort returns the option with this letter, or nil.
func (t Table) findShort(letter rune) *Option {
	for i := range t {
		if t[i].Short == string(letter) {
			return &t[i]
		}
	}
	return nil
}

// findLong returns the option with this long name, or else the only one whose name starts with it.
func (t Table) findLong(name string) (*Option, error) {
	var found *Option
	var candidates []string
	for i := range t {
		o := &t[i]
		if slices.Contains(o.Long, name) {
			return o, nil
		}
		if slices.ContainsFunc(o.Long, func(long string) bool { return strings.HasPrefix(long, name) }) {
			found = o
			candidates = append(candidates, o.Name())
		}
	}
	switch len(candidates) {
	case 0:
		return nil, fmt.Errorf("unrecognized option '--%.60s'; %w", name, t.suggest(name))
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("option '--%s' is ambiguous: it could be %s", name, strings.Join(candidates, ", "))
}

// suggest gives advice for an unknown long name: the nearest option, if one is near enough to be a typing mistake.
func (t Table) suggest(name string) error {
	const (
		maxEdits    = 3
		maxCompared = 60 // This bounds the cost of comparing a very long argument.
	)
	advice := ErrUnknown
	nearest := min(maxEdits, len(name)/2) + 1
	name = name[:min(len(name), maxCompared)]
	for i := range t {
		for _, long := range t[i].Long {
			if distance := levenshtein.ComputeDistance(name, long); distance < nearest {
				advice = fmt.Errorf("did you mean %s?", t[i].Name())
				nearest = distance
			}
		}
	}
	return advice
}
