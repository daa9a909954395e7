package option

import "fmt"

// Given is an option with its value, from a caller that has no command line.
type Given struct {
	// Name is the long name, without dashes.
	Name  string
	Value string
	// Source is what the user called it, for error messages.
	Source string
}

// Settings finds the options that were given. It applies none.
func (t Table) Settings(given []Given) ([]Setting, error) {
	settings := make([]Setting, len(given))
	for i, g := range given {
		found, err := t.findLong(g.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", g.Source, err)
		}
		settings[i] = Setting{Option: found, Text: g.Value, Source: g.Source}
	}
	return settings, nil
}

// ApplyGiven carries out the options that were given.
func (t Table) ApplyGiven(given []Given) error {
	settings, err := t.Settings(given)
	if err != nil {
		return err
	}
	return Apply(settings)
}
