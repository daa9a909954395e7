package notify

// This file says what is wrong with mail and webhooks, for `skerry status`. Every user can read that.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/state"
)

const (
	// maxUsersNamed is how many users' failing webhooks get a problem each. The rest are counted.
	maxUsersNamed = 5

	mailRemedy  = "check mail_command in the config file, or that node's sendmail; its log has the details"
	adminRemedy = "check that URL in the config file, and that the leader can reach the server"
	postRemedy  = "its owner should check the URL, and an admin should check that the leader can reach the server; " +
		"a post is given up after a day"
)

// Problems says what was wrong a moment ago. It never blocks.
func (n *Notifier) Problems() []contract.Problem {
	if problems := n.problems.Load(); problems != nil {
		return *problems
	}
	return nil
}

func (n *Notifier) checkProblems() {
	now := n.config.Now()
	problems := slices.Concat(problemsOf(n.inMemory.contents(), now), problemsOf(n.replicated.contents(), now))
	n.problems.Store(&problems)
}

func problemsOf(outbox state.OutboxCopy, now time.Time) (problems []contract.Problem) {
	add := func(remedy, format string, args ...any) {
		problems = append(problems, contract.Problem{What: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	var failingMail []*state.Notice
	failingUsers := 0
	for _, queue := range outbox.Queues {
		failing := failingIn(queue)
		if !queue.ID.Posts || len(failing) == 0 {
			failingMail = append(failingMail, failing...)
			continue
		}
		if queue.ID.Problems {
			add(adminRemedy, "cannot post to admin_webhook, as %s, and keeps %s to try again",
				failing[0].Failure, job.Counted(len(queue.Waiting), "post"))
			continue
		}
		failingUsers++
		if first := failing[0]; failingUsers <= maxUsersNamed {
			add(postRemedy, "cannot post to the webhook of %s's job %s, as %s, and keeps %s to try again",
				first.User.Name, first.Label, first.Failure, job.Counted(len(queue.Waiting), "post"))
		}
	}
	if more := failingUsers - maxUsersNamed; more > 0 {
		add(postRemedy, "cannot post to the webhooks of %s either", job.Counted(more, "more user"))
	}
	if len(failingMail) > 0 {
		add(mailRemedy, "cannot send mail, as %s, and keeps %s to try again",
			failingMail[0].Failure, job.Counted(len(failingMail), "mail"))
	}
	if lost := outbox.LostMail; now.Sub(lost.Last) < state.LossShownFor {
		add(mailRemedy, "has given up %s", job.Counted(lost.Count, "mail"))
	}
	if lost := outbox.LostPosts; now.Sub(lost.Last) < state.LossShownFor {
		add("`skerry why JOB` tells of those that failed, and the owner of any that found no room gets a post",
			"has given up %s to webhooks", job.Counted(lost.Count, "post"))
	}
	return problems
}

func failingIn(queue state.NoticeQueue) (failing []*state.Notice) {
	for _, notice := range queue.Waiting {
		if notice.Failure != "" {
			failing = append(failing, notice)
		}
	}
	return failing
}
