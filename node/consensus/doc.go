// Package consensus makes a node part of a cluster that agrees on one log.
//
// [Start] is the way in, and returns the node's [Member]. Every node gossips, and keeps a [bus.Client] connected to the
// leader (leaderconn.go). A few nodes, chosen by the leader, hold replicas: they run raft, and feed committed entries
// to the [FSM]. A replica that wins an election gets a [Term], through which it serves the others and adds entries.
// The leader tells every node who the replicas are and what is wrong with them (clusterinfo.go).
//
// # Ids
//
// A cluster, a node and a replica each have a random id. The node's lasts as long as its data directory. The replica's
// lasts as long as its log and vote, and is raft's ServerID. So a node that has lost either comes back as a new server,
// which has no vote until it has caught up.
//
// # Founding
//
// The first three peers in the config file are the founders. The first of them makes up a cluster id, and asks each to
// pledge itself to that id. Once all have, it becomes the only voter and leads. It adds the other founders, and only
// then does its caller get the Term, so no job is accepted while a single disk would have it (founding.go).
// A node with no secret founds a cluster of one, and [Found] founds one at an operator's word. Any other node joins the
// first cluster that it hears of.
//
// # Voters
//
// The leader keeps one, three or five voters, as its nodes allow. It adds a node as a server without a vote, promotes
// it once it has caught up, and then removes the voter that it replaces. A voter is replaced after a grace period of
// silence, or at once if its node comes back without the replica. Package autopilot decides, and autopilot.go acts.
// Only a node that is connected to the leader gets a vote.
//
// # Handover
//
// A leader that is stopped cleanly transfers the lead first, and in a cluster of two it passes its vote on as well
// (handover.go). A running leader gives way to a voter that reaches more nodes, or whose FSM is ready when its own is
// not (betterleader.go). It also resigns when its caller wants to reboot it (reboots.go).
//
// # Damage and recovery
//
// A replica that is found damaged stays on disk and does not run. It is set aside only at the word of a leader that has
// a majority without it, since otherwise it may hold the last copy of some entries (lifecycle.go).
//
// When a majority is lost for good, [Recover] makes one stopped node the only voter, from its own replica or from a
// backup. That raises the cluster's epoch. Every node that hears of a higher epoch sets its replica aside and follows
// (reconcile.go), so the old voters cannot outvote the recovery. The nodes of another cluster follow too, but only if
// theirs has never held a job (otherclusters.go).
//
// # What must hold
//
//   - An acknowledged entry is synced on a majority of the voters. A sole voter also waits for a second server, while
//     one responds.
//   - One list of peers founds one cluster, whichever disks are wiped and whichever links are down.
//   - Two clusters never merge, and no node gives up a replica that may hold the only copy of a job.
//   - Leaders are ordered by epoch and then by term. A node never goes back to an earlier one.
//   - The FSM is reset to its empty state before it is fed from another replica.
//   - Gossip gives only hints. What must be certain is asked of raft.
//   - Member.lifecycleMu is taken first, and is the only lock that is held while raft starts or stops. Nothing that
//     raft, gossip or the hub calls back may take it. Term.publishMu is taken before Member.mu and Term.mu, and nothing
//     that blocks is done under those two.
//
// # The packages beneath
//
//	autopilot   decides who should vote, with no I/O
//	localraft   runs raft on a replica, and lists every change to raft's behaviour
//	datadir     is the locked data directory, with the node's identity
//	storage     is one replica's files
//	raftlog     is the log and the vote
//	snapshots   is the store of snapshots
package consensus
