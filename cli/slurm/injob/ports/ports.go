// Package ports carries TCP connections from loopback on one machine to a port of a job's node, for `skerry forward`.
//
// Both ends share one connection, the streams of a step. The near end, a [Forwarder], sends a request, and [Serve]
// replies with a greeting. From then on the connection carries a yamux session, with a stream for each TCP connection.
// The far end starts each stream with a verdict, which says whether it has reached the port.
//
// Loopback is every user's, on both machines. So these must always hold:
//   - The near end serves only connections whose socket belongs to its own user.
//   - The far end sends nothing to a listener of another user, who could otherwise collect a notebook's token.
package ports

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// MaxConnections bounds those that are carried at once, each with a window of 256 KiB. More have to wait.
	MaxConnections = 256
	maxMessage     = 64 << 10
)

// request is the first frame from the near end.
type request struct {
	Port uint16 `json:"port"`
}

// greeting is the first frame from the far end.
type greeting struct {
	// Network is the far end's ownNetwork.
	Network string `json:"network"`
}

// verdict is the first frame of a stream, from the far end. After a refusal the stream ends.
type verdict struct {
	Refusal string `json:"refusal,omitzero"`
}

// sessionConfig has no timeouts on the connection, which may stand still for as long as a daemon is away.
func sessionConfig() *yamux.Config {
	const never = 10 * 365 * 24 * time.Hour
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = never
	config.StreamOpenTimeout = 0
	config.LogOutput = io.Discard
	return config
}

// ownNetwork names this process's network namespace among those of all machines. It is empty if that is not known.
func ownNetwork() string {
	boot, errBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, errNamespace := os.Readlink("/proc/self/ns/net")
	if errBoot != nil || errNamespace != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
}

// splice copies between a connection and its stream until both directions have ended. Either may end first.
// An error can only be passed on as the end of the connection, so none is reported.
func splice(conn *net.TCPConn, stream *yamux.Stream) {
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(stream, conn)
		_ = stream.Close() // This ends only the one direction.
	})
	if _, err := io.Copy(conn, stream); err == nil {
		_ = conn.CloseWrite()
	} else {
		_ = conn.Close()
		_, _ = io.Copy(io.Discard, stream) // The other end would otherwise wait for room in the window.
	}
	sending.Wait()
}
