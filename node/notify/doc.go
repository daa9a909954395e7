// Package notify sends the mail that jobs ask for with --mail-type.
//
// Only the leader sends mail. A mail passes through three stages, so that nothing slow happens under the state's lock:
//
//  1. [Mailer.Note] sees each change to a job and queues a letter, which is only a pointer to the job's record.
//     A second goroutine does the same for jobs that pass a mark of their time limit (timemarks.go).
//  2. A goroutine for each owner writes the text, for which it may ask the leader, and adds it to the outbox.
//  3. The outbox keeps the message on disk (spool.go), picks which goes next (queue.go), and runs the site's mail
//     command on it (send.go).
//
// A message stays on disk until the command has taken it, and is tried again after a failure or a restart. So one
// whose command was under way when the daemon stopped may be sent twice. Each stage is bounded for each owner, and
// owners take turns, so that one's mail can neither hold up nor displace another's. An owner whose mail found no room
// is told so in one last mail, and `skerry status` tells of all mail that was given up.
package notify
