package option

import "fmt"

// Setter stores the value that a user gave. For a flag, the value means nothing.
type Setter = func(value string) error

// Option is one line of a command's table: a description, and what the option sets.
type Option struct {
	Description
	set    Setter
	costly bool
}

// Func makes an option that calls set with its value.
func Func(spec string, set Setter, help string) Option {
	description := parseSpec(spec)
	description.Help = help
	description.Support = Supported
	return Option{Description: description, set: set}
}

// Assign makes an option that stores a fixed value in a field.
func Assign[V any](spec string, field *V, value V, help string) Option {
	set := func(string) error {
		*field = value
		return nil
	}
	return Func(spec, set, help)
}

// Flag makes an option that sets a field to true.
func Flag(spec string, field *bool, help string) Option {
	return Assign(spec, field, true, help)
}

// Text makes an option whose value replaces a field as it is.
func Text(spec string, field *string, help string) Option {
	set := func(value string) error {
		*field = value
		return nil
	}
	return Func(spec, set, help)
}

// Parsed makes an option whose parsed value replaces a field.
func Parsed[V any](spec string, field *V, parse func(string) (V, error), help string) Option {
	return Func(spec, setField(field, parse), help)
}

// maxListItems bounds a list over all uses of its option, each of which may be a range. One host file can be as long.
const maxListItems = 1 << 20

// Append makes an option whose parsed items are added to a list, so that it may be given several times.
func Append[V any](spec string, list *[]V, parse func(string) ([]V, error), help string) Option {
	set := func(value string) error {
		items, err := parse(value)
		if len(*list)+len(items) > maxListItems {
			return fmt.Errorf("its values come to over %d items, which is the limit; name fewer", maxListItems)
		}
		*list = append(*list, items...)
		return err
	}
	return Func(spec, set, help)
}

// maxCostlyUses is how often one source, such as the command line, may give a Costly option.
const maxCostlyUses = 32

// Costly returns the option with a limit on how often it may be given. It is for one whose short value can take long
// to read, as a host list can, so that a script which repeats it on every line is refused in good time.
func (o Option) Costly() Option {
	o.costly = true
	return o
}

// Ignore makes an option that is accepted and does nothing.
func Ignore(spec, why string) Option {
	o := Func(spec, func(string) error { return nil }, why)
	o.Support = NoEffect
	return o
}

// Refuse makes an option that is an error to use. An empty value is let through, since templates of job scripts
// leave options such as "--container=" in place.
func Refuse(spec, why string) Option {
	o := Func(spec, nil, why)
	o.Support = Refused
	needsValue := o.needsValue()
	o.set = func(value string) error {
		if needsValue && value == "" {
			return nil
		}
		return fmt.Errorf("not supported: %s", why)
	}
	return o
}

func setField[V any](field *V, parse func(string) (V, error)) Setter {
	return func(value string) (err error) {
		*field, err = parse(value)
		return err
	}
}

// SetBoth returns a setter for a value that has two parts, such as the two ends of "2-4".
func SetBoth[A, B any](first *A, second *B, parse func(string) (A, B, error)) Setter {
	return func(value string) (err error) {
		*first, *second, err = parse(value)
		return err
	}
}

// Setting is one use of an option.
type Setting struct {
	*Option
	Text   string // Text is the value that the user gave.
	Source string // Source names the option or the variable, for error messages.
}

// Apply carries out settings in order. An error names the setting at fault.
func Apply(settings []Setting) error {
	uses := map[*Option]int{}
	for _, setting := range settings {
		uses[setting.Option]++
		if setting.costly && uses[setting.Option] > maxCostlyUses {
			return fmt.Errorf("%s: it is given over %d times, which is the limit; keep only the last",
				setting.Source, maxCostlyUses)
		}
		if err := setting.set(setting.Text); err != nil {
			return fmt.Errorf("%s: %w", setting.Source, err)
		}
	}
	return nil
}

// Named returns a test for the settings of one option, which is given by its usual spelling, such as "--wrap".
func Named(name string) func(Setting) bool {
	return func(setting Setting) bool { return setting.Name() == name }
}
