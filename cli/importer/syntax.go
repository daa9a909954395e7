package importer

// This file parses the text of one line of Slurm's configuration, which is KEY=VALUE settings with spaces between.

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// quoteMarks are all the quotation marks that a person may have typed or pasted.
const quoteMarks = `"'“”„‘’«»`

// keysOfNames are the settings whose values are carried over as names, and so must have no quotation marks in them.
// Other values may be free text, as a Reason is.
var keysOfNames = []string{
	"AllowGroups", "Feature", "Features", "ClusterName", "PartitionName", "Gres", "Type", "Default",
	"AllowAccounts", "DenyAccounts",
}

// curlyQuoted matches a value, or the file of an Include, in a word processor's quotation marks. Its groups are what
// comes before, the value itself and what comes after. It is compiled late, so that other commands do not pay for it.
var curlyQuoted = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(=\s*|(?i:^include)\s+)[“”„‘’«]([^“”„‘’«»"]*)[“”‘’»"](\s|$)`)
})

// straightenQuotes replaces a word processor's quotation marks around values with plain ones.
func straightenQuotes(text string) string {
	if !strings.ContainsAny(text, "“”„‘’«") {
		return text // Most lines have none, and the pattern is slow.
	}
	return curlyQuoted().ReplaceAllString(text, `$1"$2"$3`)
}

// stripComment cuts a line at its first #. As in Slurm, \# stands for a # that starts no comment.
func stripComment(text string) string {
	const placeholder = "\x00" // A file with this byte has been refused as not being text.
	text = strings.ReplaceAll(text, `\#`, placeholder)
	text, _, _ = strings.Cut(text, "#")
	return strings.ReplaceAll(text, placeholder, "#")
}

// parseSettings splits a line into its settings. There may be spaces around each equals sign.
func parseSettings(text, location string) (line, error) {
	var l line
	for text != "" {
		key, afterEquals, hasEquals := strings.Cut(text, "=")
		key = strings.TrimSpace(key)
		if !hasEquals || key == "" || strings.ContainsFunc(key, unicode.IsSpace) {
			word, _ := cutWord(text)
			return nil, fmt.Errorf("%s: %.40q is not KEY=VALUE; put no spaces in a list, and start a comment with #",
				location, word)
		}

		if len(l) == maxSettingsOnLine {
			return nil, errTooManyOnLine(location)
		}

		isFirst := len(l) == 0
		value, rest, ok := cutValue(afterEquals, isFirst)
		s := &setting{key: key, value: value, location: location}
		if !ok {
			return nil, s.errorf(`a " is not closed`)
		}
		if s.hasKey(keysOfNames...) && strings.ContainsAny(value, quoteMarks) {
			return nil, s.errorf(`%.40q has quotes that would become part of a name; leave them out`, value)
		}
		l = append(l, s)
		text = strings.TrimSpace(rest)
	}
	return l, nil
}

// cutValue splits the text after an equals sign into the value and the rest of the line.
// It reports false if the value opens a quotation and does not close it.
func cutValue(afterEquals string, isFirstOfLine bool) (value, rest string, ok bool) {
	text := strings.TrimSpace(afterEquals)
	if quoted, isQuoted := strings.CutPrefix(text, `"`); isQuoted {
		return strings.Cut(quoted, `"`)
	}
	value, rest = cutWord(text)
	// In "PartitionName=p Nodes= Default=YES" the word after the space is the next setting, and Nodes is empty.
	// In "SchedulerParameters = bf_window=60", which starts its line, that word is the value.
	followsSpace := text != afterEquals
	if followsSpace && !isFirstOfLine && strings.Contains(value, "=") {
		return "", text, true
	}
	return value, rest, true
}

// cutWord splits text at its first white space.
func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}
