// Package bus carries all traffic between nodes over one port.
//
// # Streams
//
// A [Bus] gives direct streams, which have flow control and lose nothing. A node registers a handler for a protocol
// with [Bus.Handle], and others reach it with [Bus.Dial] or [Bus.Call]. A stream opens in three steps:
//
//  1. The ends prove the cluster's secret to each other, by TLS (package tunnel).
//  2. Each sends a hello, which names its node, its cluster and the protocol (handshake.go).
//  3. The protocol's handler gets the connection.
//
// A node that dials itself skips the first step and the network, so a cluster of one needs neither a port nor a secret.
// [Bus.DialPooled] reuses connections for short streams. A connection that starts with a ticket from [Bus.IssueTicket]
// skips all three steps and is passed on unread. The UDP side of the port belongs to package gossip.
//
// # Messages
//
// A [Hub] is the NATS server inside the leader, and a [Client] is a node's connection to it, over a stream. This is the
// only package that imports NATS. Messages through the hub may be dropped, so whoever needs an answer must resend.
// The hub answers the pings of its clients itself, to save memory (pings.go).
//
// # What must hold
//
//   - Only a holder of the secret can open a stream, or learn anything about the node that listens.
//   - Connections that have proved nothing are bounded in number and in time, and are not logged.
//   - A stream reaches the node whose id was dialed, or fails. An address may have passed to another node.
//   - Closing a stream never blocks, even if the other end is frozen.
//   - A Client never sends to one hub what was meant for the last.
package bus
