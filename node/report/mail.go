package report

// This file writes the mail about a job. The site's mail command takes the recipients from the message, and much of
// its text was chosen by a user, so none of that text may add a header, name a file or program, or end the message.

import (
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"skerry/job"
)

const (
	// maxMailSteps keeps the mail about a job with thousands of steps to a readable length.
	maxMailSteps = 100
	// maxSubjectName is how many characters of a job's name go into the subject.
	maxSubjectName = 60
	// maxMailLine leaves room below the 998 bytes of RFC 5322, section 2.1.1.
	maxMailLine = 900
	// maxAddress is the length of the longest address that RFC 5321 allows.
	maxAddress = 254
)

// Recipient says whom a mail is for.
type Recipient struct {
	Owner   string // It is the name of the job's owner.
	Address string // It is the job's --mail-user.
}

// Mail returns a whole message, as `sendmail -t` takes it, whose body is the text of `skerry show`.
func (s *Subject) Mail(event job.MailEvent, to Recipient) string {
	var subject, body string
	if s.IsArray() {
		subject, body = arrayMail(event, s)
	} else {
		subject, body = jobMail(event, s)
	}
	return newMessage(to, s.Cluster, subject, body)
}

// newMessage addresses a text to whoever gets the mail about a job.
func newMessage(recipient Recipient, cluster, subject, body string) string {
	to, notice := recipient.addresses()
	headers := []string{
		"To: " + strings.Join(to, ", "),
		"Subject: " + mime.QEncoding.Encode("utf-8", job.Printable("["+cluster+"] "+subject)),
		"Auto-Submitted: auto-generated",
		"MIME-Version: 1.0",
		"Content-Type: text/plain; charset=utf-8",
		"Content-Transfer-Encoding: 8bit",
	}
	return foldLongLines(strings.Join(headers, "\n") + "\n\n" + notice + body)
}

func arrayMail(event job.MailEvent, about *Subject) (subject, body string) {
	first := *about.First
	first.HideWebhook()
	r := about.Array()
	r.SubmitLine = first.Request.SubmitLine.Quoted()
	r.Unread = first.Request.Unread
	subject = fmt.Sprintf("Array %d (%.*s) %s", r.ID, maxSubjectName, r.Name, event)
	if event == job.MailEnded {
		subject += ": " + r.stateCountsText()
	}
	return subject, r.Text(noColours)
}

func jobMail(event job.MailEvent, about *Subject) (subject, body string) {
	j := *about.First
	j.HideWebhook() // The job may have been submitted with one, and changed to mail since.
	r := NewJob(&j, about.Now, nil)
	r.Advice = about.Advice()
	subject = fmt.Sprintf("Job %s (%.*s) %s", r.Label, maxSubjectName, r.Name, event)
	if event == job.MailEnded {
		subject += ": " + string(r.State)
	}
	shown, omitted := firstItems(r.Steps, maxMailSteps)
	r.Steps = shown
	body = r.Text(noColours)
	if omitted > 0 {
		body += fmt.Sprintf("\n`skerry show %s` lists %s.\n", r.Label, job.Counted(omitted, "more step"))
	}
	return subject, body
}

// addresses returns those of --mail-user, or else the job's owner. If any of the addresses is refused, the
// owner gets the mail, with a notice for the top of it that says why.
func (r Recipient) addresses() (to []string, notice string) {
	owner := []string{job.Printable(r.Owner)}
	addresses := strings.FieldsFunc(r.Address, func(c rune) bool { return c == ',' || c == ' ' })
	if len(addresses) == 0 {
		return owner, ""
	}
	if slices.ContainsFunc(addresses, func(address string) bool { return !isPlainAddress(address) }) {
		const notAnAddress = "This came to you because --mail-user=%.100q is not an address.\n\n"
		return owner, fmt.Sprintf(notAnAddress, job.ShownAddress(r.Address))
	}
	return addresses, ""
}

// isPlainAddress accepts NAME and NAME@DOMAIN. It is stricter than the standard, which would let through what some
// mailers take for an option, a file or a command.
func isPlainAddress(text string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if len(text) > maxAddress || strings.HasPrefix(text, "-") {
		return false
	}
	name, domain, hasDomain := strings.Cut(text, "@")
	if !consistsOf(name, alphanumeric+"._+-='") {
		return false
	}
	return !hasDomain || consistsOf(domain, alphanumeric+".-")
}

// consistsOf reports whether a text has at least one character, and none but the allowed ones.
func consistsOf(text, allowed string) bool {
	return text != "" && strings.Trim(text, allowed) == ""
}

// foldLongLines breaks each line that is too long for mail. The rest of the line starts with a space, which continues
// a header, and in the body cannot be taken for the dot that ends a message.
func foldLongLines(message string) string {
	var folded strings.Builder
	for line := range strings.Lines(message) {
		for len(line) > maxMailLine {
			breakAt := breakPoint(line)
			folded.WriteString(line[:breakAt] + "\n")
			line = " " + strings.TrimPrefix(line[breakAt:], " ")
		}
		folded.WriteString(line)
	}
	return folded.String()
}

// breakPoint picks where to break a long line: at the last space if that leaves the line at least half full, and
// otherwise after the last whole character that fits.
func breakPoint(line string) int {
	lastSpace := strings.LastIndexByte(line[:maxMailLine], ' ')
	if lastSpace >= maxMailLine/2 {
		return lastSpace
	}
	offset := maxMailLine
	for !utf8.RuneStart(line[offset]) {
		offset--
	}
	return offset
}
