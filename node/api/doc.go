// Package api is how commands talk to the daemon on their own machine: the calls, their types and the client.
//
// Each call is a constant of type [Call], which ties its name on the wire to the types of its request and its reply:
//
//	queue, err := api.Jobs.Do(ctx, api.Local(), api.JobFilter{Users: []string{"ada"}})
//
// A call opens a connection to the daemon's unix socket, writes one [Request] frame and reads one [Response] frame.
// A long reply comes as several responses to a caller that asks for pages, as [Call.EachPage] does.
// After the response to a [Stream], the connection carries plain bytes. The daemon answers a few calls itself, and
// passes the others to the leader. The calls are declared in jobs.go, steps.go and cluster.go, and client.go makes
// them.
//
// These things must always hold:
//
//   - No request says who makes it. The daemon takes the caller's identity from the socket.
//   - Every call is safe to repeat. It keeps its random id across attempts, and the cluster remembers the ids of
//     those that changed something. So the client may try again whenever a connection breaks.
//   - A command and its daemon may be of different releases. So the names of calls and fields never change, and a new
//     field of a request needs a format tag, as package wire describes.
//
// The types that the raft log also stores are declared in package schema, and have aliases here.
package api
