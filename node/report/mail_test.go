package report

import (
	"net/mail"
	"strings"
	"testing"

	"skerry/job"
)

func TestUsersTextStaysTextInAMail(t *testing.T) {
	for address, want := range map[string]string{
		"":                      "ann",
		"a@lab.example,b":       "a@lab.example, b",
		"a@lab.example\nBcc: c": "ann",
		"|program":              "ann",
		"/a/file":               "ann",
		"-option":               "ann",
		"<you>":                 "ann",
	} {
		j := completedJob()
		j.Request.MailUser = address
		j.Request.Name = "é\nBcc: c\x1b[2J"
		j.Steps[0].Name = "\n.\n"
		text := subjectOf([]*job.Job{j}).Mail(job.MailEnded, Recipient{Owner: j.User.Name, Address: address})
		message, err := mail.ReadMessage(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		wrongRecipients := message.Header.Get("To") != want || message.Header.Get("Bcc") != ""
		if wrongRecipients || strings.Contains(text, "\x1b") || strings.Contains(text, "\n.\n") {
			t.Errorf("--mail-user=%q gives:\n%s", address, text)
		}
	}
}

func TestInvalidDependMailsOnlyForADependency(t *testing.T) {
	for kind, want := range map[job.CauseKind]bool{job.ByDependency: true, job.ByCancel: false} {
		j := &job.Job{
			State:   job.Cancelled,
			Cause:   &job.Cause{Kind: kind},
			Request: job.Request{MailTypes: []string{"INVALID_DEPEND"}},
		}
		if got := job.MailEnded.Wanted(j); got != want {
			t.Errorf("%s: got %v, want %v", kind, got, want)
		}
	}
}
