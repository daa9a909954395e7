// Package notify sends the mail and the posts to webhooks that jobs ask for with --mail-type and --mail-user.
//
// What is due is part of the replicated state: applying a change to a job also puts a state.Notice into the outbox.
// Only marks of a time limit are added by this package (timemarks.go). The outbox has two queues for each user, one
// for mail and one for posts, and the leader runs a sender for each queue that is not empty (sender.go). A sender
//
//  1. picks the next notice that is not pausing after a failure (pauses.go),
//  2. writes its text from the job's record (compose.go),
//  3. gives that to the mail command (sendmail.go) or posts it (webhook.go), and
//  4. commits what became of it.
//
// The leader also watches the problems of `skerry status`, and puts each new one into one more queue, whose posts go
// to admin_webhook (watch.go).
//
// These must always hold:
//
//   - A notice leaves the outbox only when it was sent or given up, so it outlasts a restart and a change of leader.
//     One that was under way at that moment may be sent twice.
//   - No user's messages hold up or displace another's, and a user's posts never hold up their mail.
//   - A URL is compared with the settings before each post, and no error, log line or problem holds any part of it or
//     of a server's answer but the status code.
//
// A log of format 1 has no outbox. Until a cluster's upgrade is over, the leader keeps its notices in memory.
package notify
