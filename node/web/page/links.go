package page

// This file finds the jobs and nodes that a sentence names, so that they can be links.

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"skerry/job"
)

// Text is a sentence in pieces.
type Text []Span

// Span is a piece of a sentence. It is a link if it has an Href.
type Span struct {
	Text   string
	Href   string
	IsCode bool
	// Time is set for a moment, which the browser then gives in its own zone.
	Time time.Time
}

// wordPattern matches a command in backquotes, a moment, or a word that may have a range in brackets, as a host list
// has.
var wordPattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		command = "`[^`]+`"
		moment  = `\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d(?: (?:[A-Z]{3,5}\b|[+-]\d+))?)?`
		word    = `\w(?:[\w.-]*\w)?(?:\[[\d,:%-]+\](?:[\w.-]*\w)?)*`
	)
	return regexp.MustCompile(command + "|" + moment + "|" + word)
})

// link takes a number for a job's id if it follows a word such as "job", or is in a list that follows "jobs".
func (c *Cluster) link(sentence string) Text {
	sentence = job.Printable(sentence)
	var text Text
	var written, previousEnd int
	var expectsJob, inList bool
	for _, at := range wordPattern().FindAllStringIndex(sentence, -1) {
		word := sentence[at[0]:at[1]]
		between := sentence[previousEnd:at[0]]
		previousEnd = at[1]
		span := Span{Text: word}
		ref, err := job.ParseRef(word)
		isJob := err == nil && expectsJob && strings.TrimPrefix(between, ",") == " " &&
			!strings.HasPrefix(sentence[at[1]:], " more") && !strings.HasSuffix(sentence[:at[0]], "no job ")
		switch {
		case isJob:
			span.Href = jobHref(job.Ref{ID: ref.ID, Indexes: ref.Indexes})
		case strings.HasPrefix(word, "`"):
			span = Span{Text: strings.Trim(word, "`"), IsCode: true}
		case strings.Contains(word, " "):
			span.Time = parseMoment(word)
		case c.namesNodes(word):
			span.Href = "nodes/" + url.PathEscape(word)
		}
		lower := strings.ToLower(word)
		inList = lower == "jobs" || inList && (isJob || word == "and")
		expectsJob = inList || slices.Contains([]string{"job", "array", "element"}, lower)
		if span != (Span{Text: word}) {
			text = append(text, Span{Text: sentence[written:at[0]]}, span)
			written = at[1]
		}
	}
	return append(text, Span{Text: sentence[written:]})
}

// parseMoment reads a time as reports and the scheduler write it. It is zero for one in a zone that is not this node's.
func parseMoment(text string) time.Time {
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, time.DateTime + " MST"} {
		moment, err := time.ParseInLocation(layout, text, time.Local)
		if err == nil && (moment.Location() == time.Local || moment.Location() == time.UTC) {
			return moment
		}
	}
	return time.Time{}
}

// namesNodes reports whether a word is a node's name, or a host list that begins with one.
func (c *Cluster) namesNodes(word string) bool {
	before, inBrackets, isList := strings.Cut(word, "[")
	if isList {
		ranges, after, _ := strings.Cut(inBrackets, "]")
		word = before + ranges[:strings.IndexAny(ranges+",", ",-")] + after
	}
	return c.byName[word] != nil
}

// jobHref leads to the whole array for any reference to several of its elements.
func jobHref(ref job.Ref) string {
	if ref.Indexes.Len() > 1 {
		ref.Indexes = nil
	}
	return Path(ref)
}

// Path is that of the page of what a reference names, from the root.
func Path(ref job.Ref) string { return "jobs/" + url.PathEscape(ref.String()) }
