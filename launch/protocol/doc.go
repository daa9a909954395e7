// Package protocol is all that a daemon and its supervisors have to agree on: how a supervisor is started, the
// names of the files in their directory, and the messages between them.
//
// A supervisor listens on a unix socket. Every connection starts with a [Greeting], and is of one of two kinds:
//
//   - The command connection. The supervisor answers with a [Welcome]. From then on the daemon sends [Command]s,
//     and the supervisor sends [Message]s, which are events and the answers to questions.
//   - A connection to the streams of one step, which then speaks the protocol of package stepio.
//
// A supervisor outlives an upgrade, and a node may go back to its last release, so either end may be the older one.
// No name in this package that reaches a disk, a socket or a command line may change. A field may be added, since
// the other end ignores what it does not know. An unknown verb is ignored too, or refused if it is a question.
package protocol
