package notify

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"skerry/job"
	"skerry/node/report"
)

func TestAFloodLosesOnlyItsOwnMailAndSaysSo(t *testing.T) {
	const flooder, bystander = 1, 2
	m := NewMailer(Config{SpoolDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	m.outbox.queue.add(&mail{message: message{Owner: flooder, Text: "old"}, size: maxOwnerBytes - 3*minMailSize})
	queue := func(uid uint32, id int) {
		j := &job.Job{ID: job.ID(id), User: job.User{UID: uid, Name: "ann"}, State: job.Completed}
		m.queueLetter(letter{event: report.MailEnded, job: j}, "lab")
	}
	for i := range maxLetters + 50 {
		queue(flooder, 1+i)
	}
	queue(bystander, 99_999)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	m.composeLetters(stopped)

	lastOf := func(uid uint32) string {
		mails := m.outbox.queue.owners[uid].mails
		text, _ := m.outbox.textOf(mails[len(mails)-1])
		return text
	}
	if text := lastOf(bystander); !strings.Contains(text, "Job 99999") {
		t.Errorf("the bystander gets:\n%s", text)
	}
	if text := lastOf(flooder); !strings.Contains(text, "10047 mails about your jobs could not be sent") {
		t.Errorf("the flooder gets:\n%s", text)
	}
	if problem := m.Problem(); problem == nil || !strings.Contains(problem.What, "given up 10047 mails") {
		t.Errorf("the problem is %+v", problem)
	}
}
