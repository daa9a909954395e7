package job

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// MaxIndexRanges bounds the ranges that a set needs in its normal form. The longest list of single indexes that fits
// one argument of a command, which is 128 KiB, has under 24,000.
const MaxIndexRanges = 30_000

// ErrScattered refuses a set that needs more than MaxIndexRanges ranges.
var ErrScattered = fmt.Errorf("the indexes are so scattered that they need over %d ranges, which is the limit; "+
	"use plain ranges or a single stride, or several arrays", MaxIndexRanges)

// Indexes is a set of array indexes, as rising ranges that do not overlap. No method changes it.
// Its methods work range by range, so that a million indexes cost no more than ten. Only All goes through them.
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
	var ranges []IndexRange
	count := 0
	for part := range strings.SplitSeq(strings.Trim(text, "[], "), ",") {
		r, err := parseIndexRange(part)
		if err != nil {
			return nil, err
		}
		count += r.len()
		if count > MaxArraySize {
			return nil, errArrayTooLarge()
		}
		ranges = append(ranges, r)
	}
	set := unionOf(ranges)
	if len(set) > MaxIndexRanges {
		return nil, ErrScattered
	}
	return set, nil
}

// parseIndexRange reads "7", "1-9" or "1-9:2".
func parseIndexRange(text string) (IndexRange, error) {
	span, stride, stepped := strings.Cut(text, ":")
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	if !stepped {
		stride = "1"
	}
	first, errFirst := strconv.Atoi(strings.TrimSpace(from))
	last, errLast := strconv.Atoi(strings.TrimSpace(to))
	step, errStep := strconv.Atoi(strings.TrimSpace(stride))
	allNumbers := errFirst == nil && errLast == nil && errStep == nil
	if !allNumbers || first < 0 || last < first || step < 1 || step > MaxArrayIndex {
		const message = "%.40q is not an index or a rising range; write an array like 1-10, 1,3,5 or 0-20:2"
		return IndexRange{}, fmt.Errorf(message, text)
	}
	if last > MaxArrayIndex {
		return IndexRange{}, fmt.Errorf("the array index %d is over the limit of %d", last, MaxArrayIndex)
	}
	return IndexRange{First: first, Last: last, Step: step}.upTo(last), nil
}

// upTo cuts a range off after an index, which must not lie before it.
func (r IndexRange) upTo(index int) IndexRange {
	last := min(r.Last, index)
	r.Last = last - (last-r.First)%r.Step
	return r
}

// firstFrom is the lowest number from an index on that is in step with the range. It may lie past the range's end.
func (r IndexRange) firstFrom(index int) int {
	steps := (max(0, index-r.First) + r.Step - 1) / r.Step
	return r.First + steps*r.Step
}

func singleIndex(index int) IndexRange { return IndexRange{First: index, Last: index, Step: 1} }

// Spans writes rising numbers as in "0-3,8", with no steps.
func Spans(numbers []int) string {
	var runs Indexes
	for _, n := range numbers {
		runs = appendRun(runs, n, n)
	}
	return runs.String()
}

// IndexesOf makes a set. It sorts its argument.
func IndexesOf(all []int) Indexes {
	slices.Sort(all)
	var set indexBuilder
	for _, index := range slices.Compact(all) {
		set.addIndex(index)
	}
	return set.normalForm()
}

// First is the lowest index of a set that is not empty.
func (s Indexes) First() int { return s[0].First }

// Last is the highest index of a set that is not empty.
func (s Indexes) Last() int { return s[len(s)-1].Last }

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

// Without returns the set less one index. It leaves the other ranges as they are, so a stride stays one.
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

// Check refuses a set that is malformed or has too many indexes. It allows any number of ranges, since commands and
// entries of format 1 write strides out.
func (s Indexes) Check() error {
	last := -1
	count := 0
	for _, r := range s {
		rises := last < r.First && r.First <= r.Last && r.Last <= MaxArrayIndex
		inStep := r.Step >= 1 && r.Step <= MaxArrayIndex && (r.Last-r.First)%r.Step == 0
		if !rises || !inStep {
			return fmt.Errorf("array indexes must rise, up to %d", MaxArrayIndex)
		}
		last = r.Last
		count += r.len()
	}
	if count > MaxArraySize {
		return errArrayTooLarge()
	}
	return nil
}

// Normalized checks a set that another program has sent, and returns it as ParseIndexes would have made it.
func (s Indexes) Normalized() (Indexes, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	set := Union(s)
	if len(set) > MaxIndexRanges {
		return nil, ErrScattered
	}
	return set, nil
}

func errArrayTooLarge() error {
	return fmt.Errorf("an array may have at most %d elements; submit it in parts", MaxArraySize)
}
