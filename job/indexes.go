package job

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Indexes is a set of array indexes, as rising ranges. No method changes it.
type Indexes []IndexRange

// IndexRange is First, First+Step and so on, up to and including Last.
type IndexRange struct {
	_     struct{} `cbor:",toarray"`
	First int      `json:"first"`
	Last  int      `json:"last"`
	Step  int      `json:"step"`
}

func (r IndexRange) len() int { return (r.Last-r.First)/r.Step + 1 }

// ParseIndexes reads a list such as "1-9:2,20", with or without brackets.
func ParseIndexes(text string) (Indexes, error) {
	var all []int
	for part := range strings.SplitSeq(strings.Trim(text, "[], "), ",") {
		span, stride, stepped := strings.Cut(part, ":")
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		if !stepped {
			stride = "1"
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		step, err3 := strconv.Atoi(strings.TrimSpace(stride))
		switch {
		case cmp.Or(err1, err2, err3) != nil || first < 0 || last < first || step < 1 || step > MaxArrayIndex:
			return nil, fmt.Errorf("%.40q is not an index or a rising range; write an array like 1-10, 1,3,5 or 0-20:2", part)
		case last > MaxArrayIndex:
			return nil, fmt.Errorf("the array index %d is over the limit of %d", last, MaxArrayIndex)
		case len(all)+(last-first)/step >= MaxArraySize:
			return nil, errArrayTooLarge()
		}
		for i := first; i <= last; i += step {
			all = append(all, i)
		}
	}
	return IndexesOf(all), nil
}

// Spans writes rising numbers as in "0-3,8", with no steps.
func Spans(numbers []int) string {
	var spans Indexes
	for _, n := range numbers {
		if last := len(spans) - 1; last >= 0 && spans[last].Last == n-1 {
			spans[last].Last = n
		} else {
			spans = append(spans, IndexRange{First: n, Last: n, Step: 1})
		}
	}
	return spans.String()
}

// IndexesOf makes a set. It sorts its argument.
func IndexesOf(all []int) Indexes {
	slices.Sort(all)
	all = slices.Compact(all)
	// As in Slurm, a stride shows only when the whole set has it.
	if n := len(all); n > 2 {
		whole := IndexRange{First: all[0], Last: all[n-1], Step: all[1] - all[0]}
		if whole.len() == n && !slices.ContainsFunc(all, func(i int) bool { return (i-whole.First)%whole.Step != 0 }) {
			return Indexes{whole}
		}
	}
	var set Indexes
	for _, i := range all {
		if n := len(set); n > 0 && set[n-1].Last == i-1 {
			set[n-1].Last = i
		} else {
			set = append(set, IndexRange{First: i, Last: i, Step: 1})
		}
	}
	return set
}

// Len counts the indexes.
func (s Indexes) Len() (n int) {
	for _, r := range s {
		n += r.len()
	}
	return n
}

// All yields the indexes in rising order.
func (s Indexes) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for i := r.First; i <= r.Last; i += r.Step {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (s Indexes) find(index int) (int, bool) {
	at, _ := slices.BinarySearchFunc(s, index, func(r IndexRange, i int) int { return cmp.Compare(r.Last, i) })
	return at, at < len(s) && index >= s[at].First && (index-s[at].First)%s[at].Step == 0
}

// Has reports whether index is in the set.
func (s Indexes) Has(index int) bool {
	_, found := s.find(index)
	return found
}

// Without returns the set less one index.
func (s Indexes) Without(index int) Indexes {
	at, found := s.find(index)
	if !found {
		return s
	}
	r := s[at]
	if at == 0 && r.len() == 1 {
		return s[1:]
	}
	var parts Indexes
	if index > r.First {
		parts = append(parts, IndexRange{First: r.First, Last: index - r.Step, Step: r.Step})
	}
	if index < r.Last {
		parts = append(parts, IndexRange{First: index + r.Step, Last: r.Last, Step: r.Step})
	}
	return slices.Concat(s[:at], parts, s[at+1:])
}

// String is the form that --array takes.
func (s Indexes) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		switch {
		case r.len() == 1:
			parts[i] = strconv.Itoa(r.First)
		case r.Step == 1:
			parts[i] = fmt.Sprintf("%d-%d", r.First, r.Last)
		default:
			parts[i] = fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step)
		}
	}
	return strings.Join(parts, ",")
}

// Check refuses a set that ParseIndexes could not have made.
func (s Indexes) Check() error {
	last := -1
	count := 0
	for _, r := range s {
		if r.First <= last || r.Last < r.First || r.Last > MaxArrayIndex || r.Step < 1 || r.Step > MaxArrayIndex || (r.Last-r.First)%r.Step != 0 {
			return fmt.Errorf("array indexes must rise, up to %d", MaxArrayIndex)
		}
		last, count = r.Last, count+r.len()
	}
	if count > MaxArraySize {
		return errArrayTooLarge()
	}
	return nil
}

func errArrayTooLarge() error {
	return fmt.Errorf("an array may have at most %d elements; submit it in parts", MaxArraySize)
}
