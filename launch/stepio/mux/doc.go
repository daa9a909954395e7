// Package mux carries several channels of messages between two ends, over a connection that may break and be replaced.
//
// Each end has a [Mux], and gives it each new connection through [Mux.Serve]. The messages of a channel are numbered.
// A sender keeps each one until the other end acknowledges that its receiver has handled it. On a new connection it
// sends again all that it has kept, and the other end drops the repeats by their numbers.
//
// These must always hold:
//   - Each channel delivers its messages once and in order, however often the connection breaks.
//   - Each channel has a window of its own, and the goroutine that reads the connection never waits for a receiver.
//     So a channel that stalls delays no other.
//   - Neither end's memory grows without a bound, whatever the other does.
//   - The frames in frame.go pass between releases, so they change only with their version.
package mux
