package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"skerry/launch"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/forward"
	"skerry/node/leader"
	"skerry/node/socket"
	"skerry/node/token"
	"skerry/topology"
)

// Options is how to run the daemon. Empty fields take their defaults.
type Options struct {
	// ConfigFile must exist if it is given. The default file may be missing, which makes a cluster of one.
	ConfigFile string
	StateDir   string
	Name       string
	Listen     string // It is the HOST:PORT for other nodes.
	Socket     string
	Version    string
	// LogLevel is the least level of the lines that go to standard error.
	LogLevel slog.Level
	// Throwaway ends every job when the daemon stops, instead of leaving them to the next daemon.
	Throwaway bool
	// PretendClock is added to the time, for tests whose nodes share one kernel's clock.
	PretendClock time.Duration
	// Reload has the daemon do, for each signal, what `skerry reload` by root would.
	Reload <-chan os.Signal
	// REST makes the handler of Slurm's routes, for a node with sign_in. Those belong to the commands' packages.
	REST func(api.Client, token.Transport) http.Handler

	// The rest is for a program that embeds the daemon, as the sandbox does. `skerry serve` sets none of it.

	// WrapLauncher stands between the agent and the supervisor.
	WrapLauncher func(agent.Launcher) agent.Launcher
	// WrapHandler stands between the socket and the answers to its calls.
	WrapHandler func(socket.Handler, Parts) socket.Handler
	// WithoutAgent makes a daemon that votes and serves commands, but neither runs jobs nor reports to the leader.
	WithoutAgent bool
	// SharesShm says that /dev/shm is not the node's own, so that what it holds is not counted against the node.
	SharesShm bool
	// WithoutPage leaves the address under [web] to another daemon of this machine.
	WithoutPage bool
	// TokensForRoot lets root have a token, which only a cluster for tests may.
	TokensForRoot bool
}

// Parts is what a wrapper of the socket's handler can act through.
type Parts struct {
	Leader    *forward.Leader
	Candidate *leader.Candidate
	Runner    *launch.Client // It is nil in a daemon without an agent.
}

// fillDefaults also checks the node's name, and makes StateDir absolute.
func (o *Options) fillDefaults() error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	o.Name = topology.ShortName(cmp.Or(o.Name, host))
	if err := config.CheckName(o.Name); err != nil {
		return fmt.Errorf("%w; give the node one with --name", err)
	}
	o.Socket = cmp.Or(o.Socket, api.Local().Socket)
	o.StateDir, err = filepath.Abs(cmp.Or(o.StateDir, config.DefaultStateDir))
	return err
}

// RunsDir is the part of a data directory that belongs to the supervisors.
func RunsDir(stateDir string) string { return filepath.Join(stateDir, "runs") }
