// Package topology describes machines: their names, their hardware, and what
// of that hardware a node offers to jobs.
package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxHosts bounds the expansion of one host list.
const MaxHosts = 65536

// maxHostName is the longest name that DNS allows.
const maxHostName = 255

// numberBits limits the numbers in brackets, so that counting through a range cannot overflow.
const numberBits = 60

// maxFoldedDigits is the length of the longest number that Compress folds. Any such number fits in numberBits.
const maxFoldedDigits = 17

var errTooManyHosts = fmt.Errorf("it names more than %d hosts; use smaller ranges", MaxHosts)

// Expand turns a host list such as "c[1-2]-a[01-10],login" into names, in the
// order written and with repeats kept. Commas or white space separate its patterns.
func Expand(list string) ([]string, error) {
	var names []string
	for rest := list; rest != ""; {
		var pattern string
		pattern, rest = cutPattern(rest)
		if pattern == "" {
			continue
		}
		expanded, err := expandPattern(pattern, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", list, err)
		}
		names = append(names, expanded...)
	}
	return names, nil
}

// cutPattern splits a host list at its first separator outside brackets.
func cutPattern(list string) (pattern, rest string) {
	inBrackets := false
	for i, r := range list {
		switch {
		case r == '[':
			inBrackets = true
		case r == ']':
			inBrackets = false
		case !inBrackets && (r == ',' || unicode.IsSpace(r)):
			return list[:i], list[i+utf8.RuneLen(r):]
		}
	}
	return list, ""
}

// expandPattern returns the names that a pattern such as "c[1-2]-a[01-10]" stands for, or fails if they are more
// than limit. It works from left to right, and extends each name so far by each number of the next brackets.
//
// The order is Slurm's, by which ranks are dealt to hosts: the last number changes fastest, and then the others from
// left to right.
func expandPattern(pattern string, limit int) ([]string, error) {
	names := []string{""}
	for pattern != "" {
		text, numbers, rest, err := cutSegment(pattern)
		if err != nil {
			return nil, err
		}
		if len(names)*len(numbers) > limit {
			return nil, errTooManyHosts
		}
		isLast := !strings.Contains(rest, "[")
		extended := make([]string, len(names)*len(numbers))
		for i, name := range names {
			for n, number := range numbers {
				if len(name)+len(text)+len(number) > maxHostName {
					return nil, fmt.Errorf("a name is longer than %d characters", maxHostName)
				}
				place := n*len(names) + i
				if isLast {
					place = i*len(numbers) + n
				}
				extended[place] = name + text + number
			}
		}
		names = extended
		pattern = rest
	}
	return names, nil
}

// cutSegment reads the plain text at the start of a pattern, and the numbers in the brackets that follow it.
// If no brackets follow, numbers has one empty string.
func cutSegment(pattern string) (text string, numbers []string, rest string, err error) {
	text, rest, opened := strings.Cut(pattern, "[")
	for _, r := range text {
		if !allowedInHostName(r) {
			return "", nil, "", fmt.Errorf("%q cannot be part of a host name; write a list like n[1-4],login", r)
		}
	}
	if !opened {
		return text, []string{""}, "", nil
	}
	ranges, rest, closed := strings.Cut(rest, "]")
	if !closed {
		return "", nil, "", errors.New("a [ has no ]; write a list like n[1-4]")
	}
	numbers, err = expandRanges(ranges)
	return text, numbers, rest, err
}

func allowedInHostName(r rune) bool {
	if r > unicode.MaxASCII {
		return false
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.:", r)
}

// expandRanges lists the numbers of a text such as "1,08-10". Each is padded to the width of its range's start.
func expandRanges(ranges string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		from = strings.TrimSpace(from)
		to = strings.TrimSpace(to)
		first, errFirst := strconv.ParseUint(from, 10, numberBits)
		last, errLast := strconv.ParseUint(to, 10, numberBits)
		if errFirst != nil || errLast != nil || last < first || len(from) > maxHostName {
			return nil, fmt.Errorf("%.40q is not a number or a rising range such as 1-4", part)
		}
		if last-first >= uint64(MaxHosts-len(numbers)) {
			return nil, errTooManyHosts
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}

// Compress writes names as a host list that expands to them in the same order.
// Only a name's last number is folded, which is the form that MPI launchers read.
func Compress(names []string) string {
	var patterns []string
	for len(names) > 0 {
		prefix, numbers := leadingGroup(names)
		if len(numbers) < 2 {
			patterns = append(patterns, names[0])
			names = names[1:]
			continue
		}
		patterns = append(patterns, prefix+"["+foldNumbers(numbers)+"]")
		names = names[len(numbers):]
	}
	return strings.Join(patterns, ",")
}

// leadingGroup finds the names at the start of the list that differ only in their last number, and returns their
// common prefix and those numbers. There are no numbers if the first name does not end in one.
func leadingGroup(names []string) (prefix string, numbers []string) {
	prefix, _ = splitNumber(names[0])
	for _, name := range names {
		namePrefix, digits := splitNumber(name)
		if namePrefix != prefix || digits == "" {
			break
		}
		numbers = append(numbers, digits)
	}
	return prefix, numbers
}

// foldNumbers is the inverse of expandRanges: it writes consecutive numbers as ranges.
func foldNumbers(numbers []string) string {
	var ranges []string
	for len(numbers) > 0 {
		from := numbers[0]
		first, _ := strconv.Atoi(from) // splitNumber took only what fits.
		count := 1
		for count < len(numbers) && numbers[count] == fmt.Sprintf("%0*d", len(from), first+count) {
			count++
		}
		if count == 1 {
			ranges = append(ranges, from)
		} else {
			ranges = append(ranges, from+"-"+numbers[count-1])
		}
		numbers = numbers[count:]
	}
	return strings.Join(ranges, ",")
}

// splitNumber cuts the number off the end of a name. The digits are empty if there is none, or it is too long to fold.
func splitNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRight(name, "0123456789")
	if len(name)-len(prefix) > maxFoldedDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

// CompareNames orders host names as people do, with n2 before n10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		digitsA := leadingDigits(a)
		digitsB := leadingDigits(b)
		// Two numbers are compared whole, and anything else byte by byte.
		order := cmp.Compare(a[0], b[0])
		length := 1
		if digitsA != "" && digitsB != "" {
			order = compareNumbers(digitsA, digitsB)
			length = len(digitsA)
		}
		if order != 0 {
			return order
		}
		a = a[length:]
		b = b[length:]
	}
	return cmp.Compare(len(a), len(b))
}

// compareNumbers orders strings of digits of any length by their value. Of two with the same value, the one with
// fewer leading zeros comes first, so the result is zero only for identical strings.
func compareNumbers(a, b string) int {
	valueA := strings.TrimLeft(a, "0")
	valueB := strings.TrimLeft(b, "0")
	return cmp.Or(
		cmp.Compare(len(valueA), len(valueB)),
		cmp.Compare(valueA, valueB),
		cmp.Compare(len(a), len(b)),
	)
}

// Distinct returns names in the order of [CompareNames], each once.
func Distinct(names []string) []string {
	// Repeats go before the sort, since a host file may name a few nodes a million times.
	seen := map[string]bool{}
	var distinct []string
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			distinct = append(distinct, name)
		}
	}
	slices.SortFunc(distinct, CompareNames)
	return distinct
}

func leadingDigits(s string) string {
	n := 0
	for n < len(s) && s[n] >= '0' && s[n] <= '9' {
		n++
	}
	return s[:n]
}

// ShortName is the node name that a host name stands for: its first label.
func ShortName(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}
