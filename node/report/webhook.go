package report

// This file writes what is posted to a webhook. It is one JSON document for three services, each of which passes over
// the others' fields: Slack and Mattermost read "text", and Discord reads "content" and "allowed_mentions".

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

const (
	// maxPostBytes keeps a message within Discord's 2,000 characters, which is the lowest limit of the three. The
	// others split a longer message, and with it its code block.
	maxPostBytes = 2000
	// maxPostTitle bounds the line before the block, maxPostLine each line in it, and maxPostErrors the error output.
	maxPostTitle  = 200
	maxPostLine   = 200
	maxPostErrors = 1000

	fence = "```"
)

// postDocument is the body of a post.
type postDocument struct {
	Text            string `json:"text"`
	Content         string `json:"content"`
	AllowedMentions struct {
		Parse []string `json:"parse"` // An empty list has Discord notify nobody.
	} `json:"allowed_mentions"`
}

// defuser replaces all that could mention someone or end a code block. Slack reads <!channel> and <@USER> even within a
// block, and its escape, &lt;, would show as it is in the other two. So a character that looks alike stands in for <,
// and a space of no width parts each @ from the name after it.
var defuser = strings.NewReplacer("<", "\u02c2", "@", "@\u200b", "`", "'")

// postLine makes any text one harmless line of a post.
func postLine(text string, limit int) string {
	return cutTo(defuser.Replace(job.Printable(text)), limit)
}

// Post returns the document about an event: the report of `skerry show` without the tables of steps, and the error
// output unless that is nil. A channel has other readers, so the subject's jobs must be copies by job.Job.Public.
func (s *Subject) Post(event job.MailEvent, errors *ErrorOutput) []byte {
	var title, body string
	if s.IsArray() {
		title, body = s.arrayPost(event)
	} else {
		title, body = s.jobPost(event)
	}
	return newPost("["+s.Cluster+"] "+title, body, errors)
}

func (s *Subject) jobPost(event job.MailEvent) (title, body string) {
	r := NewJob(s.First, s.Now, nil)
	r.Advice = s.Advice()
	r.Steps = nil
	title = fmt.Sprintf("Job %s %s", r.Label, event)
	if event == job.MailEnded {
		title += ": " + string(r.State)
	}
	return title, r.Text(noColours)
}

func (s *Subject) arrayPost(event job.MailEvent) (title, body string) {
	r := s.Array()
	title = fmt.Sprintf("Array %d %s", r.ID, event)
	if event == job.MailEnded {
		title += ": " + r.stateCountsText()
	}
	return title, r.Text(noColours)
}

// newPost puts the body and the error output into one code block. The title is outside it, so it must hold no text of
// a user's. Where room is short, the body loses its end and the error output its start.
func newPost(title, body string, errors *ErrorOutput) []byte {
	start := postLine(title, maxPostTitle) + "\n" + fence + "\n"
	end := errorsForPost(errors) + fence
	var lines []string
	for line := range strings.Lines(body) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	text := start + strings.Join(fitLines(lines, maxPostBytes-len(start)-len(end)), "") + end

	document := postDocument{Text: text, Content: text}
	document.AllowedMentions.Parse = []string{}
	encoded, _ := json.Marshal(document) // Strings always encode.
	return encoded
}

func errorsForPost(errors *ErrorOutput) string {
	if errors == nil {
		return ""
	}
	var newestFirst []string
	for _, line := range slices.Backward(errors.Lines) {
		newestFirst = append(newestFirst, "  "+line)
	}
	kept := fitLines(newestFirst, maxPostErrors)
	slices.Reverse(kept)
	return "\n" + postLine(errors.heading(), maxPostLine) + "\n" + strings.Join(kept, "")
}

// fitLines returns as many of the first lines as fit into so many bytes, each harmless and with its line end.
func fitLines(lines []string, room int) (kept []string) {
	for _, line := range lines {
		line = postLine(line, maxPostLine) + "\n"
		room -= len(line)
		if room < 0 {
			break
		}
		kept = append(kept, line)
	}
	return kept
}

// PostText returns a problem as the lines that ProblemPost takes, which are few and short.
func (p Problem) PostText() string {
	text := wrapForPost(p.What)
	if len(p.Nodes) > 0 {
		text = wrapForPost(cutTo(topology.Compress(p.Nodes), maxPostLine) + ": " + p.What)
	}
	return text + wrapForPost(p.Remedy)
}

// wrapForPost breaks a text between words, since a post cuts long lines. It keeps only the start of a very long one.
func wrapForPost(text string) (wrapped string) {
	const width = maxPostLine / 2
	line := ""
	for word := range strings.FieldsSeq(cutTo(job.Printable(text), maxPostBytes/3)) {
		if line != "" && len(line)+len(word) >= width {
			wrapped += line + "\n"
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	if line != "" {
		wrapped += line + "\n"
	}
	return wrapped
}

// ProblemPost returns the document that tells the admins of a problem. If skipped is not zero, the problem is the last
// of so many for which there was no room.
func ProblemPost(cluster, text string, skipped int) []byte {
	title := "A new problem"
	if skipped > 1 {
		title = fmt.Sprintf("%d new problems, which skerry status lists. The last is", skipped)
	}
	return newPost("["+cluster+"] "+title, text, nil)
}
