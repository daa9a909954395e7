package config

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

// parsed reads a key's text or number with parse. It returns nil if the key is absent or at fault.
func parsed[T any](t *table, key string, parse func(string) (T, error)) *T {
	value, found := t.get(key)
	if !found {
		return nil
	}
	switch value.(type) {
	case string, int64, float64, bool:
	default:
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

// or is the value of a key that was read, or else the fallback.
func or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func (t *table) text(key string) *string {
	return parsed(t, key, func(s string) (string, error) { return s, nil })
}

// file reads an absolute path. The empty one undoes an earlier table's.
func (t *table) file(key string) *string { return parsed(t, key, absolute) }

func absolute(path string) (string, error) {
	if path != "" && !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q is not an absolute path; start it with /", path)
	}
	return path, nil
}

func (t *table) flag(key string) *bool {
	return parsed(t, key, func(s string) (bool, error) {
		b, err := strconv.ParseBool(s)
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false", s)
		}
		return b, nil
	})
}

const maxCount = 1 << 30

func between(least, most int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
		}
		return n, nil
	}
}

func (t *table) count(key string) *int { return parsed(t, key, between(0, maxCount)) }

func choice[T ~string](t *table, key string, choices ...T) T {
	return or(parsed(t, key, func(s string) (T, error) {
		if i := slices.Index(choices, T(strings.ToLower(s))); i >= 0 {
			return choices[i], nil
		}
		return "", fmt.Errorf("%q is not one of %q", s, choices)
	}), "")
}

// span reads a time for which zero stands for no limit.
func (t *table) span(key string) time.Duration {
	return max(0, or(parsed(t, key, job.ParseDuration), 0))
}

// period reads a time that must be finite, and have a unit: a bare 30 would be minutes, where Slurm's keys count seconds.
func (t *table) period(key string, least, fallback time.Duration) time.Duration {
	return or(parsed(t, key, func(s string) (time.Duration, error) {
		d, err := job.ParseDuration(s)
		if err == nil && d >= least && strings.Trim(s, "0123456789") == "" {
			err = fmt.Errorf(`it needs a unit; write "%ss" or "%[1]sm"`, s)
		} else if err == nil && d < least {
			err = fmt.Errorf("it must be finite and at least %s", least)
		}
		return d, err
	}), fallback)
}

// each reads a list, or one value as a list of one. It returns nil only if the key is absent or at fault.
func each[T any](t *table, key string, parse func(string) (T, error)) []T {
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

// words reads a list whose items may themselves hold several words, as parse splits them.
func (t *table) words(key string, parse func(string) ([]string, error)) []string {
	total := 0
	lists := each(t, key, func(s string) ([]string, error) {
		words, err := parse(s)
		total += len(words)
		if err == nil && total > topology.MaxHosts {
			err = fmt.Errorf("it has more than %d entries", topology.MaxHosts)
		}
		return words, err
	})
	if lists == nil {
		return nil
	}
	return append([]string{}, slices.Concat(lists...)...)
}

func splitWords(s string) ([]string, error) {
	return strings.Fields(strings.ReplaceAll(s, ",", " ")), nil
}

// nodeNames expands a host list, in which a full host name stands for its node.
func nodeNames(list string) ([]string, error) {
	names, err := topology.Expand(list)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("the host list is empty; name some nodes, or leave the key out")
	}
	for i := range names {
		names[i] = topology.ShortName(names[i])
	}
	return names, err
}

// CheckName refuses a name of a cluster, node, island or partition that would not do in paths, subjects and host lists.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if name == "" || len(name) > 63 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%.70q cannot be a name; use up to 63 letters, digits, - and _", name)
	}
	return nil
}
