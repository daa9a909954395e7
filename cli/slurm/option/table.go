package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Table is all the options of one command.
type Table[T any] []Option[T]

// Describe lists the options in the order of their names.
func (t Table[T]) Describe() []Description {
	all := make([]Description, len(t))
	for i := range t {
		all[i] = t[i].Description
	}
	key := func(d Description) string { return strings.ToLower(strings.TrimLeft(d.Name(), "-")) }
	slices.SortStableFunc(all, func(a, b Description) int { return strings.Compare(key(a), key(b)) })
	return all
}

// Parse reads a command line on which options and operands may be mixed.
func (t Table[T]) Parse(args []string) (settings []Setting[T], operands []string, err error) {
	return t.parse(args, true)
}

// ParseLeading reads options up to the first operand, and leaves the rest untouched.
func (t Table[T]) ParseLeading(args []string) (settings []Setting[T], operands []string, err error) {
	return t.parse(args, false)
}

func (t Table[T]) parse(args []string, mixed bool) ([]Setting[T], []string, error) {
	r := reader[T]{table: t, rest: args}
	var operands []string
	for len(r.rest) > 0 {
		var err error
		switch word := r.next(); {
		case word == "--":
			return r.settings, append(operands, r.rest...), nil
		case strings.HasPrefix(word, "--"):
			err = r.long(word[2:])
		case len(word) > 1 && word[0] == '-':
			err = r.shorts(word[1:])
		case mixed:
			operands = append(operands, word)
		default:
			return r.settings, append([]string{word}, r.rest...), nil
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return r.settings, operands, nil
}

// Environment reads the table's input variables. An empty one counts only where
// the option needs no value, and "0" or "no" leaves a flag off.
func (t Table[T]) Environment(lookup func(string) (string, bool)) []Setting[T] {
	var settings []Setting[T]
	for i := range t {
		o := &t[i]
		for _, name := range o.Env {
			text, found := lookup(name)
			off := o.Value == "" && (text == "0" || strings.EqualFold(text, "no"))
			missing := o.Value != "" && !o.Optional && text == ""
			if found && !off && !missing {
				settings = append(settings, Setting[T]{o, text, "$" + name})
			}
		}
	}
	return settings
}

type reader[T any] struct {
	table    Table[T]
	rest     []string
	settings []Setting[T]
}

func (r *reader[T]) next() string {
	word := r.rest[0]
	r.rest = r.rest[1:]
	return word
}

func (r *reader[T]) add(o *Option[T], text string, attached bool) error {
	if !attached && o.Value != "" && !o.Optional {
		if len(r.rest) == 0 {
			return fmt.Errorf("%s needs a value, as in %s", o.Name(), o.Synopsis())
		}
		text = r.next()
	}
	r.settings = append(r.settings, Setting[T]{o, text, o.Name()})
	return nil
}

func (r *reader[T]) long(word string) error {
	name, text, attached := strings.Cut(word, "=")
	o, err := r.table.find(name)
	if err != nil {
		return err
	}
	if attached && o.Value == "" {
		return fmt.Errorf("%s takes no value", o.Name())
	}
	return r.add(o, text, attached)
}

func (r *reader[T]) shorts(letters string) error {
	for at, letter := range letters {
		i := slices.IndexFunc(r.table, func(o Option[T]) bool { return o.Short == string(letter) })
		// Flags alone, as in "squeue -all", may well be meant. It is a value or an unknown letter that shows the slip.
		if (i < 0 || r.table[i].Value != "") && r.table.lacksDash(letters) {
			name, _, _ := strings.Cut(letters, "=")
			if _, err := r.table.find(name); err != nil {
				return fmt.Errorf("-%s has one dash, so it would be read letter by letter; with two, %w", name, err)
			}
			return fmt.Errorf("-%s has one dash, so it would be read letter by letter; did you mean --%[1]s?", name)
		}
		if i < 0 {
			return fmt.Errorf("invalid option -%c; --help lists the options", letter)
		}
		if o := &r.table[i]; o.Value != "" {
			return r.add(o, letters[at+1:], at+1 < len(letters))
		}
		r.settings = append(r.settings, Setting[T]{&r.table[i], "", r.table[i].Name()})
	}
	return nil
}

// lacksDash reports letters that spell a long option, as in "-exclusive" or "-out=x".
func (t Table[T]) lacksDash(letters string) bool {
	const leastPrefix = 4 // Shorter words, such as "-pre", may be a letter and its value.
	name, _, valued := strings.Cut(letters, "=")
	if len(name) < 3 || name == "help" { // Its -h gives the help anyway.
		return false
	}
	for i := range t {
		for _, long := range t[i].Long {
			if long == name || strings.HasPrefix(long, name) && (valued || len(name) >= leastPrefix) {
				return true
			}
		}
	}
	return false
}

// find takes a whole name, or a prefix of just one option.
func (t Table[T]) find(name string) (*Option[T], error) {
	var found *Option[T]
	var candidates []string
	for i := range t {
		if slices.Contains(t[i].Long, name) {
			return &t[i], nil
		}
		if slices.ContainsFunc(t[i].Long, func(long string) bool { return strings.HasPrefix(long, name) }) {
			found, candidates = &t[i], append(candidates, t[i].Name())
		}
	}
	switch len(candidates) {
	case 0:
		return nil, fmt.Errorf("unrecognized option '--%.60s'; %s", name, t.suggest(name))
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("option '--%s' is ambiguous: it could be %s", name, strings.Join(candidates, ", "))
}

func (t Table[T]) suggest(name string) string {
	advice := "--help lists the options"
	nearest := min(4, len(name)/2+1)
	for i := range t {
		for _, long := range t[i].Long {
			if d := levenshtein.ComputeDistance(name[:min(len(name), 60)], long); d < nearest {
				advice = "did you mean " + t[i].Name() + "?"
				nearest = d
			}
		}
	}
	return advice
}
