package report

import (
	"fmt"

	"skerry/job"
)

// SkippedMail is the mail about one user's jobs that was given up, because too much of theirs was waiting.
type SkippedMail struct {
	Count int
	// First and Last are the jobs of the first and the last such mail.
	First   *job.Job
	Last    *job.Job
	cluster string
}

// Add counts one more mail about a job.
func (s *SkippedMail) Add(j *job.Job, cluster string) {
	if s.Count == 0 {
		s.First = j
	}
	s.Count++
	s.Last = j
	s.cluster = cluster
}

// Mail returns the message that tells the user, at the address of the last job. There must be at least one.
func (s *SkippedMail) Mail() string {
	subject := job.Counted(s.Count, "mail") + " about your jobs could not be sent"
	body := fmt.Sprintf("Too much of your mail was waiting, so skerry gave up %s.\n"+
		"The first was about job %s, and the last about job %s. The jobs themselves were not affected,\n"+
		"and `sacct` lists how they ended. Without ARRAY_TASKS in --mail-type, an array sends one mail\n"+
		"for all its elements.\n", job.Counted(s.Count, "mail"), labelOf(s.First), labelOf(s.Last))
	return newMessage(s.Last, s.cluster, subject, body)
}
