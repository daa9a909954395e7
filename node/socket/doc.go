// Package socket serves the unix socket on which the commands of this machine call the daemon.
//
// A connection carries one call: an api.Request, an api.Response, and for some calls a stream of bytes after that.
// [Server] accepts the connection, learns from the kernel who is calling, charges the call to that user's quota,
// reads the request and gives it to a [Handler]. It knows nothing of what the calls mean.
//
// These must always hold:
//
//   - A command's ids come from the kernel, and never from the request.
//   - The daemon's own process, which serves the web, never calls as the daemon's user. It calls as a visitor, or as
//     the user of a token that it passes on and has no key to make.
//   - No user can use up what another user's calls need. Each has a quota of their own.
//   - A connection that sends nothing is closed without queueing, since that is how a command asks whether the
//     daemon is alive.
package socket
