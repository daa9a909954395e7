package parse

import "cmp"

// Parser reads one value.
type Parser[V any] = func(text string) (V, error)

// Text takes any text as it is.
func Text(text string) (string, error) { return text, nil }

// Pointer adapts a parser to a field that stays nil unless the user gives a value.
func Pointer[V any](parse Parser[V]) Parser[*V] {
	return func(text string) (*V, error) {
		value, err := parse(text)
		return &value, err
	}
}

// WithDefault adapts a parser to an option whose value may be left out.
func WithDefault[V any](defaultText string, parse Parser[V]) Parser[V] {
	return func(text string) (V, error) { return parse(cmp.Or(text, defaultText)) }
}
