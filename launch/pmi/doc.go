// Package pmi lets the ranks of an MPI program find each other. It serves PMIx, for Open MPI, and PMI-1, for MPICH and
// Intel MPI.
//
// Both protocols work alike. Each rank connects to its launcher, publishes its network addresses (a "put" in PMI-1,
// a "commit" in PMIx), waits for the others at a fence (a "barrier" in PMI-1), and then gets what they published.
//
// Each node of a step has a [Server] in its supervisor, and the step has one [Coordinator] in srun:
//
//	rank --TCP on loopback--> Server <--Message--> Coordinator <--Message--> Server <-- rank
//
// They own no transport between nodes: the caller carries each [Message], in order and once. When all of a fence's
// members on a node have entered it, the server sends the coordinator what they have published. When every node has
// done so, the coordinator sends all of it back. So a fence costs each node one message each way (fence.go,
// coordinator.go). A get for data that no fence has brought is passed through the coordinator to the node that has it
// (get.go).
//
// These must always hold:
//   - No rank waits in silence for what can never come. Its request fails, or else a [Failure] ends the step.
//   - A server runs as root and trusts neither the ranks nor srun. It serves only the job's user, bounds all that it
//     keeps for them, and touches their files only with their rights.
//   - A step may span releases, so a server or a coordinator ignores the fields of a Message that it does not know.
//
// # Locks and goroutines
//
// One mutex guards all that changes in a Server. It has one goroutine that accepts connections, and two for each
// connection, to read and to write. Close ends them and waits for them. Its timers do nothing after Close.
package pmi
