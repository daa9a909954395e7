// Package protocol is the messages between the leader and the other nodes.
//
// A node sends [NodeReport] messages, and the leader sends [Assignments]. Both travel over the leader's NATS hub, and
// either may be lost, repeated or late. So neither side tells the other what to do next: each says how things stand,
// and repeats that until the other's messages show that it has been taken in.
//
// A daemon also forwards its users' commands to the leader, each as a [Call] that gets a [Reply].
//
// Nodes of two releases talk to each other during an upgrade, so a field keeps its json name and its meaning, and a
// subject keeps its name.
package protocol

import "time"

// These set the pace of the exchange between the leader and a node.
const (
	// HeartbeatEvery is the longest time between two reports of a node.
	HeartbeatEvery = 2 * time.Second
	// ResendAfter is the least that either side waits for a message to take effect before it repeats it.
	ResendAfter = time.Second
	// ReadFileEvery is how often a node looks whether its config file was edited.
	ReadFileEvery = 2 * time.Second
)

// MessageBudget is the encoded bytes of jobs, steps or events after which the rest waits for the next message.
const MessageBudget = 512 << 10

// BackOff lengthens the wait for an answer after so many repeats in a row. A message that was only slow is then not
// followed by copies that make it slower still.
func BackOff(wait time.Duration, repeats int) time.Duration {
	const maxDoublings = 3
	return wait << min(repeats, maxDoublings)
}
