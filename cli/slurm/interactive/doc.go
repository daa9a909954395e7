// Package interactive runs srun and salloc, the commands that stay with their job, once their options are read.
//
// The caller hands [Srun] or [Salloc] a plain value. Everything after that is here: waiting for the allocation,
// creating the step, its streams and terminal, signals, and giving the allocation back.
//
// A jobClient does what the two commands have in common. It gets a job, and leaves none behind, however the command
// ends. A stepClient then sees srun's step through to its end. It hears from each of the step's nodes directly, and
// asks the leader only about nodes that stay silent. One goroutine owns it, so it has no lock: timers and other
// goroutines send that goroutine functions to run.
//
// skerry's own commands for working inside a job are here too. [Shell] submits a batch job that keeps a terminal.
// [Attach], [SSHProxy] and [Forward] each make a step whose streams are their connection (step_conn.go), and package
// injob is their other end. [Sattach] watches a step that some srun has made.
//
// Once a job exists, calls to the cluster are retried for ever, since work that runs must outlast a change of leader.
// So every such wait can be ended by a signal.
package interactive
