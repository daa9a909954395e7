package column

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/topology"
)

// Order is a way to sort rows: by its first field, then by its second, and so on.
type Order[R any] []sortField[R]

// sortField is one field of an order, with its direction.
type sortField[R any] struct {
	*Field[R]
	descending bool
}

// ParseOrder reads a list such as "P,t,-p". Each item is a field's name or a run of letters, and "-" reverses.
func (fields Fields[R]) ParseOrder(spec string) (Order[R], error) {
	const punctuation = "+-#%" // Slurm allows these between the letters.
	var order Order[R]
	for item := range strings.FieldsFuncSeq(spec, isCommaOrSpace) {
		if field := fields.byName(strings.TrimLeft(item, "+-")); field != nil {
			order = order.thenBy(field, item[0] == '-')
			continue
		}
		afterMinus := false
		for _, letter := range []byte(item) {
			field := fields.byLetter(letter)
			if field == nil && !strings.ContainsRune(punctuation, rune(letter)) {
				return nil, fmt.Errorf("cannot sort by %.40q; use the letters of --format, as in P,-t", item)
			}
			if field != nil {
				order = order.thenBy(field, afterMinus)
			}
			afterMinus = letter == '-'
		}
	}
	return order, nil
}

// thenBy adds a field, unless the order has it already, when it could decide nothing.
func (o Order[R]) thenBy(field *Field[R], descending bool) Order[R] {
	if slices.ContainsFunc(o, func(f sortField[R]) bool { return f.Field == field }) {
		return o
	}
	return append(o, sortField[R]{Field: field, descending: descending})
}

// Has reports whether the order sorts by the field of this name.
func (o Order[R]) Has(name string) bool {
	return slices.ContainsFunc(o, func(f sortField[R]) bool { return f.Name == name })
}

// NeedsDetail reports whether any of the order's fields has NeedsDetail.
func (o Order[R]) NeedsDetail() bool {
	return slices.ContainsFunc(o, func(f sortField[R]) bool { return f.NeedsDetail })
}

// Sort sorts rows, and keeps equal ones in their present order.
func (o Order[R]) Sort(rows []R) { slices.SortStableFunc(rows, o.Compare) }

// Compare is negative if a comes before b, and zero if the order does not tell them apart.
func (o Order[R]) Compare(a, b R) int {
	for _, field := range o {
		result := field.compare(a, b)
		if field.descending {
			result = -result
		}
		if result != 0 {
			return result
		}
	}
	return 0
}

// compare orders texts as it would host names, so that n9 comes before n10.
func (f *Field[R]) compare(a, b R) int {
	if f.SortKey != nil {
		return cmp.Compare(f.SortKey(a), f.SortKey(b))
	}
	textA := f.Text(a)
	textB := f.Text(b)
	if textA == textB {
		return 0
	}
	return topology.CompareNames(textA, textB)
}
