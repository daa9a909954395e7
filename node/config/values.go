package config

// This file has the readers that turn the value of one key into a Go value. None of them returns an error: a bad
// value is recorded with table.fail, and reads as if the key were absent. A reader of a single value returns a
// pointer, which is nil for an absent key, and valueOr then supplies the default.

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// maxCount bounds a count that has no natural bound, so that sums of counts cannot overflow.
const maxCount = 1 << 30

// readValue reads a key that has a single value. The parser gets it as text, so that 8 and "8" mean the same.
func readValue[T any](t *table, key string, parse func(string) (T, error)) *T {
	value, found := t.get(key)
	if !found {
		return nil
	}
	if !isScalar(value) {
		t.fail(key, "%s takes one value, such as %s = \"...\"", key, key)
		return nil
	}
	result, err := parse(strings.TrimSpace(fmt.Sprint(value)))
	if err != nil {
		t.fail(key, "%s: %v", key, err)
		return nil
	}
	return &result
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, int64, float64, bool:
		return true
	}
	return false
}

// valueOr returns the value that a reader found, or the fallback if it found none.
func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func (t *table) text(key string) *string {
	return readValue(t, key, func(text string) (string, error) { return text, nil })
}

// absolutePath also takes the empty text, with which a [[nodes]] table undoes the path of an earlier one.
func (t *table) absolutePath(key string) *string {
	return readValue(t, key, parseAbsolutePath)
}

func parseAbsolutePath(path string) (string, error) {
	if path != "" && !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q is not an absolute path; start it with /", path)
	}
	return path, nil
}

func (t *table) boolean(key string) *bool {
	return readValue(t, key, func(text string) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false", text)
		}
		return value, nil
	})
}

// count reads a whole number that is not negative.
func (t *table) count(key string) *int {
	return readValue(t, key, parseCount)
}

func parseCount(text string) (int, error) {
	return parseIntBetween(text, 0, maxCount)
}

func parseIntBetween(text string, least, most int) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return number, nil
}

// readChoice reads one of a few words, in any case. It returns the empty text for an absent key.
func readChoice[T ~string](t *table, key string, choices ...T) T {
	chosen := readValue(t, key, func(text string) (T, error) {
		word := T(strings.ToLower(text))
		if !slices.Contains(choices, word) {
			return "", fmt.Errorf("%q is not one of %q", text, choices)
		}
		return word, nil
	})
	return valueOr(chosen, "")
}

// timeLimit reads a length of time as --time takes it. It returns zero for an absent key and for "unlimited".
func (t *table) timeLimit(key string) time.Duration {
	limit := valueOr(readValue(t, key, job.ParseDuration), 0)
	return max(0, limit) // "Unlimited" is parsed as a negative time.
}

// duration reads a length of time that is finite and has a unit. A bare 30 would be parsed as minutes, where the
// like keys of slurm.conf count seconds, so it is refused.
func (t *table) duration(key string, least time.Duration) *time.Duration {
	return readValue(t, key, func(text string) (time.Duration, error) {
		duration, err := job.ParseDuration(text)
		if err != nil {
			return 0, err
		}
		if duration < least {
			return 0, fmt.Errorf("it must be finite and at least %s", least)
		}
		isBareNumber := strings.Trim(text, "0123456789") == ""
		if isBareNumber {
			return 0, fmt.Errorf(`it needs a unit; write "%ss" or "%[1]sm"`, text)
		}
		return duration, nil
	})
}

// readList reads a list of texts, or a single text as a list of one. An empty list gives an empty slice and an
// absent key gives nil, because only the first overrides an earlier [[nodes]] table.
func readList[T any](t *table, key string, parse func(string) (T, error)) []T {
	value, found := t.get(key)
	if !found {
		return nil
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	results := []T{}
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			t.fail(key, "%s takes text in quotes, or a list of such, as in %s = [\"a\", \"b\"]", key, key)
			return nil
		}
		result, err := parse(strings.TrimSpace(text))
		if err != nil {
			t.fail(key, "%s: %v", key, err)
			return nil
		}
		results = append(results, result)
	}
	return results
}

// wordLists is readList for items that may each stand for several words, such as "a,b" or "n[1-4]".
// The words are bounded for the key and for the whole file, since a short host list can expand to very many names.
func (t *table) wordLists(key string, split func(string) ([]string, error)) [][]string {
	if t.doc.hasBadList {
		t.get(key)
		return nil
	}
	count := 0
	lists := readList(t, key, func(item string) ([]string, error) {
		words, err := split(item)
		if err != nil {
			return nil, err
		}
		count += len(words)
		if count > topology.MaxHosts {
			return nil, fmt.Errorf("it has more than %d entries", topology.MaxHosts)
		}
		return words, t.doc.listed.add(words)
	})
	t.doc.hasBadList = lists == nil && t.has(key)
	return lists
}

// words is wordLists with all the words in one list.
func (t *table) words(key string, split func(string) ([]string, error)) []string {
	lists := t.wordLists(key, split)
	if lists == nil {
		return nil
	}
	all := []string{}
	for _, words := range lists {
		all = append(all, words...)
	}
	return all
}

// splitWords splits at commas and spaces.
func splitWords(text string) ([]string, error) {
	return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil
}
