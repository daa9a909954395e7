package importer

import (
	"fmt"
	"slices"
	"strings"
)

// setting is one KEY=VALUE in a file of Slurm's.
type setting struct {
	key      string
	value    string
	location string // This names its file and line, for messages.
	subject  string // On the line of a node, partition or the like, this is the first setting, such as "NodeName=n1".

	used       bool     // The setting has been carried over, and so is not listed as a difference.
	whyDropped []string // If it has any, the setting was looked at but could not be carried over in full.
}

// hasKey reports whether the setting has one of the keys. As in Slurm, case does not matter.
func (s *setting) hasKey(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, s.key) })
}

// errorf makes an error that says where the setting is.
func (s *setting) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", s.location, s.key, fmt.Errorf(format, args...))
}

// markDropped has the setting listed as not carried over, with an explanation. No later look-up undoes that.
func (s *setting) markDropped(why string) {
	s.used = false
	if len(s.whyDropped) < maxExplanations && !slices.Contains(s.whyDropped, why) {
		s.whyDropped = append(s.whyDropped, why)
	}
}

// mentions reports whether the value contains one of the words, in any case. The setting may be nil.
func (s *setting) mentions(words ...string) bool {
	return s != nil && slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(strings.ToLower(s.value), strings.ToLower(word))
	})
}

// line is settings that belong together, such as those of a NodeName line. Of several with one key, the last counts.
type line []*setting

// head is the line's first setting, which says what the line describes. The parser makes no empty line.
func (l line) head() *setting { return l[0] }

// use returns the last setting with one of the keys, or nil, and marks all such settings as used.
func (l line) use(keys ...string) *setting {
	var last *setting
	for _, s := range l {
		if s.hasKey(keys...) {
			s.used = len(s.whyDropped) == 0
			last = s
		}
	}
	return last
}

// find is like use, but marks nothing.
func (l line) find(key string) *setting {
	for _, s := range slices.Backward(l) {
		if s.hasKey(key) {
			return s
		}
	}
	return nil
}

// useValue is like use, but returns the setting's value, which is empty if there is no such setting.
func (l line) useValue(keys ...string) string {
	s := l.use(keys...)
	if s == nil {
		return ""
	}
	return s.value
}

// setSubject notes in each of the line's other settings what its head is.
func (l line) setSubject() {
	subject := l.head().key + "=" + l.head().value
	for _, s := range l[1:] {
		s.subject = subject
	}
}

// applyDefaults resolves lines such as NodeName=DEFAULT, whose settings hold for the lines below them. It returns the
// other lines, each with the defaults between its head and its own settings, so that its own ones count.
func (c *converter) applyDefaults(lines []line) []line {
	var resolved []line
	var defaults line
	for _, l := range lines {
		l[:1].use(l.head().key)
		if strings.EqualFold(l.head().value, "DEFAULT") {
			defaults = overrideDefaults(defaults, l)
		} else {
			resolved = append(resolved, slices.Concat(l[:1], defaults, l[1:]))
		}
		if len(defaults) > maxSettingsOnLine {
			c.fail(errTooManyOnLine(l.head().location))
		}
		if !c.charge(defaults.sharedSize(), l.head()) {
			return nil
		}
	}
	return resolved
}

// overrideDefaults returns the defaults that hold after a further DEFAULT line.
func overrideDefaults(defaults, newer line) line {
	var kept line
	for _, old := range defaults {
		overridden := slices.ContainsFunc(newer, func(s *setting) bool { return s.hasKey(old.key) })
		if overridden {
			old.used = true // Slurm would ignore it from here on too.
		} else {
			kept = append(kept, old)
		}
	}
	return append(kept, newer[1:]...)
}
