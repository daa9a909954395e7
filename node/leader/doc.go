// Package leader turns users' calls and nodes' reports into entries of the log, and the committed state into
// assignments for the nodes.
//
// [Core] decides. It takes the time and each message as arguments and acts only through its [Driver], so a seeded
// simulation can drive it. [Candidate] gives a new Core the real log, hub and clock in each term that this node wins.
//
// Every change goes the same way. A handler checks a call against the state and proposes an entry. Raft commits the
// entry, and the replica applies it. [Core.Applied] then gets its effects: it replies to the call, marks the nodes
// whose assignments have changed, and has a pass of the scheduler run if one could start a job.
//
// These must always hold:
//
//   - Nothing leaves the leader before it is committed. Replies and assignments are made from the state alone, so a
//     deposed leader can start nothing that its successor does not know of.
//   - All else that a Core keeps may be lost. A new leader starts from the state and hears the rest from the nodes.
//   - A call may be repeated, to this leader or the next, and then gets its first answer.
//   - What was checked before a proposal still holds when it is applied. Either Apply checks it again, or the
//     decision takes its turn, as turn.go describes.
//   - The replica's lock guards a Core, and heartbeats need it too. So slow work, such as a pass, a long listing or a
//     read of history, runs without it, on jobs that never change.
//   - No user's slow reads hold up another's. They take turns at the gate (gate.go), a page at a time (pages.go).
package leader
