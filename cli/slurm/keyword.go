package slurm

import (
	"fmt"
	"slices"
	"strings"
)

// keyword is one of the words that may stand in a place. It may be cut to its first least letters.
type keyword[V any] struct {
	word  string
	least int
	value V
}

func findKeyword[V any](word string, keywords []keyword[V]) (value V, found bool) {
	word = strings.ToLower(word)
	for _, k := range keywords {
		if len(word) >= k.least && strings.HasPrefix(k.word, word) {
			return k.value, true
		}
	}
	return value, false
}

// key is one KEY=VALUE of scontrol's update, create and delete.
type key[T any] struct {
	names string // Its spellings, separated by spaces.
	set   func(to *T, value string) error
}

func keyNames[T any](keys []key[T]) string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i], _, _ = strings.Cut(k.names, " ")
	}
	return strings.Join(names, " ")
}

// applyKeys takes a key in any case, or cut to a prefix of just one. "KEY+=VALUE" passes "+VALUE".
func applyKeys[T any](to *T, keys []key[T], args []string) error {
	for _, arg := range args {
		name, value, keyed := strings.Cut(arg, "=")
		if bare := strings.TrimRight(name, "+-"); bare != name {
			name, value = bare, name[len(bare):]+value
		}
		spelled := func(test func(known, given string) bool) []key[T] {
			return slices.DeleteFunc(slices.Clone(keys), func(k key[T]) bool {
				return !slices.ContainsFunc(strings.Fields(strings.ToLower(k.names)), func(known string) bool { return test(known, strings.ToLower(name)) })
			})
		}
		found := spelled(strings.EqualFold)
		if len(found) == 0 {
			found = spelled(strings.HasPrefix)
		}
		if !keyed || len(found) != 1 {
			return fmt.Errorf("cannot set %.40q; write KEY=VALUE with one of: %s", arg, keyNames(keys))
		}
		if err := found[0].set(to, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func valueKey[T, V any](names string, parse func(string) (V, error), field func(*T) *V) key[T] {
	return key[T]{names, func(to *T, text string) (err error) {
		*field(to), err = parse(text)
		return err
	}}
}
