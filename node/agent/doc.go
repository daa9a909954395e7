// Package agent makes this node run what the leader has assigned to it, and reports what became of each run.
//
// [Core] decides. It takes the time and each message as arguments and acts only through its [Driver], so a seeded
// simulation can drive it. [Agent] connects a Core to the real supervisor, the leader's hub and the clock.
//
// An assignment says all that the leader wants about one job, and not what to do next. The core compares it with what
// it has done, and closes the difference. So a message may be lost, repeated or late without harm.
//
// These must always hold:
//
//   - The agent stores nothing. The supervisor's journal is the record of runs, and a new daemon starts from it.
//   - An event is reported again and again, and the supervisor keeps it, until an assignment shows that the leader
//     has committed it.
//   - Two runs of one job never live here at once. A run that is no longer assigned is stopped, and the node takes
//     no new work until it has died.
//   - A leased run starts and goes on only while this node holds a lease, which is counted from when it was asked for.
package agent
