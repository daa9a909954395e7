package option

import (
	"fmt"
	"strings"
)

// Key is one KEY=VALUE argument of scontrol or sreport.
type Key struct {
	names string // The spellings are separated by spaces, the usual one first.
	Set   Setter
}

// FuncKey makes a key that calls set with its value.
func FuncKey(names string, set Setter) Key {
	return Key{names, set}
}

// ParsedKey makes a key whose parsed value replaces a field.
func ParsedKey[V any](names string, field *V, parse func(string) (V, error)) Key {
	return Key{names, setField(field, parse)}
}

// Keys is all the keys that one command takes.
type Keys []Key

// Names lists the usual spelling of each key, separated by spaces.
func (keys Keys) Names() string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i], _, _ = strings.Cut(key.names, " ")
	}
	return strings.Join(names, " ")
}

// Apply carries out KEY=VALUE arguments in order. A key may be in any case, or cut to a prefix of just one.
// "KEY+=VALUE" passes "+VALUE" to the key's setter, and "KEY-=VALUE" passes "-VALUE".
func (keys Keys) Apply(args []string) error {
	for _, arg := range args {
		left, value, hasValue := strings.Cut(arg, "=")
		name := strings.TrimRight(left, "+-")
		sign := left[len(name):]
		found := keys.matching(name, strings.EqualFold)
		if len(found) == 0 {
			found = keys.matching(name, strings.HasPrefix)
		}
		if !hasValue || len(found) != 1 {
			return fmt.Errorf("cannot set %.40q; write KEY=VALUE with one of: %s", arg, keys.Names())
		}
		if err := found[0].Set(sign + value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// matching lists the keys with a spelling that matches name. Both are compared in lower case.
func (keys Keys) matching(name string, matches func(spelling, name string) bool) Keys {
	var found Keys
	name = strings.ToLower(name)
	for _, key := range keys {
		for spelling := range strings.FieldsSeq(strings.ToLower(key.names)) {
			if matches(spelling, name) {
				found = append(found, key)
				break
			}
		}
	}
	return found
}
