package report

import (
	"fmt"

	"skerry/job"
)

// Skipped is the messages about one user's jobs that were given up, because too many of theirs were waiting.
type Skipped struct {
	Cluster string
	Count   int
	// First and Last are the labels of the jobs of the first and the last such message.
	First string
	Last  string
}

// Mail returns the mail that tells the user.
func (s Skipped) Mail(to Recipient) string {
	subject, body := s.text("mail")
	return newMessage(to, s.Cluster, subject, body)
}

// Post returns the document that tells a webhook.
func (s Skipped) Post() []byte {
	title, body := s.text("post")
	return newPost("["+s.Cluster+"] "+title, body, nil)
}

func (s Skipped) text(noun string) (subject, body string) {
	subject = job.Counted(s.Count, noun) + " about your jobs could not be sent"
	body = fmt.Sprintf("Too many of your messages were waiting, so skerry gave up %s.\n"+
		"The first was about job %s, and the last about job %s. The jobs themselves were not affected,\n"+
		"and `sacct` lists how they ended. Without ARRAY_TASKS in --mail-type, an array sends one %s\n"+
		"for all its elements.\n", job.Counted(s.Count, noun), s.First, s.Last, noun)
	return subject, body
}
