// Package topology describes machines: their names, their hardware, and what
// of that hardware a node offers to jobs.
package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxHosts bounds the expansion of one host list.
const MaxHosts = 65536

// maxHostName is the longest name that DNS allows.
const maxHostName = 255

// Expand turns a host list such as "c[1-2]-a[01-10],login" into names, in the
// order written and with repeats kept. Commas or white space separate entries.
func Expand(list string) ([]string, error) {
	var names []string
	for rest := list; rest != ""; {
		var entry string
		entry, rest = cutEntry(rest)
		if entry == "" {
			continue
		}
		expanded, err := expandEntry(entry, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", list, err)
		}
		names = append(names, expanded...)
	}
	return names, nil
}

func cutEntry(list string) (entry, rest string) {
	inBrackets := false
	for i, r := range list {
		switch {
		case r == '[' || r == ']':
			inBrackets = r == '['
		case !inBrackets && (r == ',' || unicode.IsSpace(r)):
			return list[:i], list[i+len(string(r)):]
		}
	}
	return list, ""
}

var errTooManyHosts = fmt.Errorf("it names more than %d hosts; use smaller ranges", MaxHosts)

func expandEntry(entry string, room int) ([]string, error) {
	names := []string{""}
	for entry != "" {
		text, rest, open := strings.Cut(entry, "[")
		if i := strings.IndexFunc(text, notInHostName); i >= 0 {
			return nil, fmt.Errorf("%q cannot be part of a host name; write a list like n[1-4],login", []rune(text[i:])[0])
		}
		numbers := []string{""}
		if open {
			ranges, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, fmt.Errorf("a [ has no ]; write a list like n[1-4]")
			}
			var err error
			numbers, err = expandRanges(ranges)
			if err != nil {
				return nil, err
			}
			rest = after
		}
		if len(names)*len(numbers) > room {
			return nil, errTooManyHosts
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				if len(name)+len(text)+len(number) > maxHostName {
					return nil, fmt.Errorf("a name is longer than %d characters", maxHostName)
				}
				longer = append(longer, name+text+number)
			}
		}
		names = longer
		entry = rest
	}
	return names, nil
}

func notInHostName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:", r)
}

func expandRanges(ranges string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		from = strings.TrimSpace(from)
		to = strings.TrimSpace(to)
		first, errFirst := strconv.ParseUint(from, 10, 60)
		last, errLast := strconv.ParseUint(to, 10, 60)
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
	var entries []string
	for len(names) > 0 {
		prefix, digits := splitNumber(names[0])
		n := 1
		for digits != "" && n < len(names) {
			if p, d := splitNumber(names[n]); p != prefix || d == "" {
				break
			}
			n++
		}
		if n == 1 {
			entries = append(entries, names[0])
		} else {
			entries = append(entries, prefix+"["+foldNumbers(names[:n], len(prefix))+"]")
		}
		names = names[n:]
	}
	return strings.Join(entries, ",")
}

func foldNumbers(names []string, skip int) string {
	var ranges []string
	for len(names) > 0 {
		from := names[0][skip:]
		first, _ := strconv.Atoi(from) // splitNumber took only what fits.
		n := 1
		for n < len(names) && names[n][skip:] == fmt.Sprintf("%0*d", len(from), first+n) {
			n++
		}
		if n > 1 {
			from += "-" + names[n-1][skip:]
		}
		ranges = append(ranges, from)
		names = names[n:]
	}
	return strings.Join(ranges, ",")
}

func splitNumber(name string) (prefix, digits string) {
	const maxDigits = 17
	prefix = strings.TrimRight(name, "0123456789")
	if len(name)-len(prefix) > maxDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

// CompareNames orders host names as people do, with n2 before n10.
func CompareNames(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		dx := leadingDigits(x)
		dy := leadingDigits(y)
		if dx == "" || dy == "" {
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
			x = x[1:]
			y = y[1:]
		} else {
			nx := strings.TrimLeft(dx, "0")
			ny := strings.TrimLeft(dy, "0")
			if c := cmp.Or(cmp.Compare(len(nx), len(ny)), cmp.Compare(nx, ny), cmp.Compare(len(dx), len(dy))); c != 0 {
				return c
			}
			x = x[len(dx):]
			y = y[len(dy):]
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Distinct returns names in the order of [CompareNames], each once.
func Distinct(names []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames))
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
