// Package gossip finds the other nodes, and notices which of them are down. It runs hashicorp/memberlist on the bus's
// port, and adds what memberlist leaves to its user.
//
// # Members
//
// A node is known by its name. It may come back with a new address or a new id, or change its address as it runs
// (readdress.go). memberlist refuses a new address for a name that it knows, so its own name for a member is the id and
// the address together. One node can therefore have several instances for a while, and [Gossip.Lookup] returns the one
// that started last (members.go). Each member publishes a small [Meta].
//
// # Joining
//
// The seeds are the peers that the config file lists. memberlist never redials a member that it has lost, so a loop
// keeps joining whichever seeds are missing (seeds.go). Nodes may therefore start in any order, and a partition mends
// itself. Each join begins with an identity check (identify.go), which serves two purposes. It shows a node which of
// its addresses others can reach (address.go), and it finds a second machine that has the node's name. Of two such
// machines, the one that started later is told to stop through [Gossip.Failed].
//
// # What must hold
//
//   - What gossip says is a hint. It may be late, and nodes may disagree, so no safety rule may depend on it.
//   - An address that was only guessed is confirmed or replaced before the node joins another.
//   - Members of another cluster are never listed.
//   - The locks are taken in this order: Gossip.listMu, memberlist's own, Gossip.mu. memberlist holds its locks while
//     it calls back, so a callback must not take listMu.
package gossip
