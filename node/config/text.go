package config

// This file writes settings as a config file.

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// Text returns a file that [Parse] reads as these settings, apart from what is hidden. That is the URLs of webhooks,
// and whatever [Settings.Public] has hidden. Each such key is there as a comment.
func (s *Settings) Text() string {
	var text strings.Builder
	for _, t := range s.WithoutWebhooks().tables() {
		if len(t.entries) == 0 && !t.mattersEmpty {
			continue
		}
		text.WriteString(t.header())
		for _, entry := range t.entries {
			if t.isItem && entry.key == "names" && entry.value == allNodes {
				continue
			}
			if isHidden(entry.value) {
				text.WriteString("# ")
			}
			fmt.Fprintf(&text, "%s = %s\n", spellKey(entry.key), spellValue(entry.value))
		}
	}
	return text.String()
}

func (w *keyWriter) header() string {
	var keys []string
	for _, key := range w.path {
		keys = append(keys, spellKey(key))
	}
	switch {
	case len(keys) == 0:
		return ""
	case w.isItem:
		return "\n[[" + strings.Join(keys, ".") + "]]\n"
	}
	return "\n[" + strings.Join(keys, ".") + "]\n"
}

func isHidden(value any) bool {
	return slices.Contains([]string{hiddenCommand, "[" + hiddenCommand + "]"}, formatValue(value))
}

func spellKey(key string) string {
	const bareCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if key != "" && strings.Trim(key, bareCharacters) == "" {
		return key
	}
	return spellText(key)
}

// spellValue, unlike formatValue, rounds nothing.
func spellValue(value any) string {
	switch value := value.(type) {
	case string:
		return spellText(value)
	case []string:
		var items []string
		for _, item := range value {
			items = append(items, spellText(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case commandWords:
		return spellText(spellCommand(value))
	case percent:
		return fmt.Sprintf(`"%d%%"`, value)
	case time.Duration:
		return spellText(spellDuration(value))
	case job.Bytes:
		return spellText(spellSize(value))
	case int:
		if value == sched.NoLimit {
			return spellText(formatValue(value))
		}
	}
	return formatValue(value)
}

// spellText quotes as TOML does, which lacks some of Go's escapes. It escapes all that could act on a terminal.
func spellText(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			quoted.WriteRune(r)
		default:
			fmt.Fprintf(&quoted, `\U%08X`, r)
		}
	}
	return `"` + quoted.String() + `"`
}

// spellCommand quotes the words that would otherwise be split or changed when they are read.
func spellCommand(words []string) string {
	spelt := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\r\n\"'\\#") {
			spelt[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(spelt, " ")
}

// spellDuration never starts with minutes, which keep_history refuses.
func spellDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d < time.Hour:
		return formatValue(d.Seconds()) + "s"
	}
	return d.String()
}

func spellSize(size job.Bytes) string {
	switch {
	case size == sched.NoLimit:
		return formatValue(size)
	case size%topology.KiB != 0:
		return formatValue(float64(size)/float64(topology.KiB)) + "K"
	}
	return size.Exact()
}
