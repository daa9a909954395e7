// Package stepio connects the tasks of a step to their srun. It carries their standard streams, signals to them, their
// exits, and the messages with which an MPI program starts.
//
// The supervisor on each node of the step has a [Server], and srun has one [Client]. Between the client and each server
// runs a mux with four channels: control messages, and one for each standard stream (protocol.go). Nodes never talk to
// each other, but only through srun.
//
//	task --pipes--> Server ==mux==> Client --printer--> srun's output, or a file
//
// A stream may also lead to a file, which either srun or the nodes open. Both ends work that out from the step, and so
// agree without a message (route.go).
//
// sattach watches a step beside its srun, on connections of its own (server_watch.go, watcher.go).
//
// The supervisor calls a Server in this order:
//  1. [NewServer], when it hears of the step.
//  2. For each local task in turn, [Server.PrepareTask] and then [Server.TaskStarted] or [Server.TaskFailed]. A step
//     that is stopped early leaves its remaining tasks out, and one that the node cannot start has no tasks at all.
//  3. [Server.TaskExited] for each task that started.
//  4. [Server.Finish], when no process of the step remains. It then reports the result to its daemon.
//  5. [Server.Drain].
//
// These must always hold:
//   - A broken connection loses nothing and repeats nothing, since the mux resumes on the next one.
//   - Output is not dropped while srun is there to read it. A slow reader makes the tasks wait. sattach never does.
//   - A node's result reaches srun's caller only after all of that node's output has reached the printers.
//   - A server runs as root, and srun as the user. So a server opens the user's files only with the user's rights,
//     and checks what srun tells it.
//   - Of a server's methods, only PrepareTask, TaskExited and Drain may block.
//   - A step may span releases, so the channels and the tags of the messages never change.
package stepio
