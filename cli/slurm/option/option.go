// Package option reads options as getopt_long does, from one table that also
// serves input variables, --help and the manual.
//
// Reading and applying are separate, so that a command can rank its sources:
// later settings overwrite earlier ones.
package option

import (
	"fmt"
	"strings"
)

// Support is what skerry does with one of Slurm's options.
type Support string

// Every option is one of these.
const (
	Supported Support = "supported"
	NoEffect  Support = "no effect"
	Refused   Support = "refused"
)

// Description is what a manual or a completion script needs to know of an option.
type Description struct {
	Short    string   // One letter, or empty.
	Long     []string // The usual spelling first.
	Value    string   // What it takes, such as "TIME"; empty for a flag.
	Optional bool     // The value may be left out, and so must be attached.
	Env      []string // Variables that stand for it; later ones win.
	Help     string   // For an option that is refused, the reason.
	Support  Support
}

// Name is the usual spelling, with its dashes.
func (d *Description) Name() string {
	if len(d.Long) == 0 {
		return "-" + d.Short
	}
	return "--" + d.Long[0]
}

// Synopsis is the option as a manual heads it: "-t, --time=TIME".
func (d *Description) Synopsis() string {
	text := d.Name()
	switch {
	case d.Value == "":
	case len(d.Long) == 0:
		text += " " + d.Value
	case d.Optional:
		text += "[=" + d.Value + "]"
	default:
		text += "=" + d.Value
	}
	if d.Short != "" && len(d.Long) > 0 {
		return "-" + d.Short + ", " + text
	}
	return text
}

// Option is a description and what the option does to a T.
type Option[T any] struct {
	Description
	set func(*T, string) error
}

// New makes a supported option. The spec lists its spellings and variables, as
// in "-D --chdir=DIR --workdir $SLURM_WORKING_DIR" or "--nice[=N]".
func New[T any](spec, help string, set func(to *T, value string) error) Option[T] {
	d := Description{Help: help, Support: Supported}
	for word := range strings.FieldsSeq(spec) {
		if name, value, found := strings.Cut(word, "="); found {
			word, d.Optional = strings.CutSuffix(name, "[")
			d.Value = value
			if d.Optional {
				d.Value = strings.TrimSuffix(value, "]")
			}
		}
		switch {
		case word[0] == '$':
			d.Env = append(d.Env, word[1:])
		case word[1] == '-':
			d.Long = append(d.Long, word[2:])
		default:
			d.Short = word[1:]
		}
	}
	return Option[T]{d, set}
}

// Flag makes an option that turns something on.
func Flag[T any](spec, help string, field func(*T) *bool) Option[T] {
	return New(spec, help, func(to *T, _ string) error {
		*field(to) = true
		return nil
	})
}

// Parsed makes an option whose value replaces a field.
func Parsed[T, V any](spec, help string, parse func(string) (V, error), field func(*T) *V) Option[T] {
	return New(spec, help, func(to *T, text string) (err error) {
		*field(to), err = parse(text)
		return err
	})
}

// Text makes an option whose value is kept as it is.
func Text[T any](spec, help string, field func(*T) *string) Option[T] {
	return Parsed(spec, help, func(text string) (string, error) { return text, nil }, field)
}

// Ignore makes an option that is accepted and does nothing.
func Ignore[T any](spec, why string) Option[T] {
	o := New(spec, why, func(*T, string) error { return nil })
	o.Support = NoEffect
	return o
}

// Refuse makes an option that is an error to use, unless a template left its value empty.
func Refuse[T any](spec, why string) Option[T] {
	o := New[T](spec, why, nil)
	needsValue := o.Value != "" && !o.Optional
	o.set = func(_ *T, text string) error {
		if needsValue && text == "" {
			return nil
		}
		return fmt.Errorf("not supported: %s", why)
	}
	o.Support = Refused
	return o
}

// Setting is one use of an option.
type Setting[T any] struct {
	*Option[T]
	Text   string
	Source string // How the user wrote it: an option's or a variable's name.
}

// Apply carries out settings in order. An error names the setting at fault.
func Apply[T any](to *T, settings []Setting[T]) error {
	for _, s := range settings {
		if err := s.set(to, s.Text); err != nil {
			return fmt.Errorf("%s: %w", s.Source, err)
		}
	}
	return nil
}
