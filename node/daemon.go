// Package node is the daemon. It only wires its children together, and serves the local socket.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/tuning"
	"skerry/launch"
	"skerry/launch/contract"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/leader"
	"skerry/node/notify"
	"skerry/node/replica"
	"skerry/node/state"
	"skerry/node/users"
	"skerry/topology"
)

// Options is how to run the daemon. Empty fields take their defaults.
type Options struct {
	Config  string // The default may be missing, which makes a cluster of one.
	State   string
	Name    string
	Listen  string
	Socket  string
	Version string
	// Throwaway ends every job when the daemon stops, instead of leaving them to the next one.
	Throwaway bool
	// PretendClock is added to the time, for tests whose nodes share one kernel's clock.
	PretendClock time.Duration
	// Reload has the daemon do as `skerry reload` by root would, for each signal.
	Reload <-chan os.Signal
	Log    *slog.Logger
}

type daemon struct {
	Options
	file    *ownFile
	started *config.File // As it was at the start.
	cluster string
	member  *consensus.Member
	runner  *launch.Client
	agent   *agent.Agent
	users   users.Directory
	mailer  mailer
	outbox  *notify.Outbox
	readers readers

	pageTrouble   atomic.Pointer[string]
	socketTrouble atomic.Pointer[contract.Problem]
	reloadTrouble atomic.Pointer[contract.Problem]
}

// Serve runs the daemon until ctx ends. Jobs go on without it.
func Serve(ctx context.Context, o Options) (err error) {
	d := &daemon{Options: o, mailer: mailer{letters: make(chan letter, maxLetters)}}
	file, machine, err := d.prepare()
	if err != nil {
		return err
	}
	d.cluster = file.Settings.Cluster
	d.started = file
	stopping := ctx
	ctx, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	go tuning.Keep(ctx) // It ends with ctx.

	replica := replica.New(d.State, d.Log, fail)
	defer func() { err = errors.Join(err, replica.Close()) }()
	d.member, err = consensus.Start(consensus.Config{
		Dir: d.State, Cluster: file.Settings.Cluster, Name: d.Name, Secret: file.Local.Secret, Peers: file.Local.Peers,
		Listen: d.Listen, Port: file.Local.Port, Network: file.Local.Network, Voter: file.Settings.Node(d.Name).Voter,
		Version: d.Version, Format: api.Format, FSM: replica, OnReplica: replica.Open, OnDiverged: replica.Diverged,
		Log: d.Log,
	})
	if err != nil {
		return err
	}
	closeMember := sync.OnceFunc(d.member.Close)
	defer closeMember()
	listener, err := listen(d.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	settings := d.startingSettings()
	d.outbox = notify.Open(filepath.Join(d.State, "mail"), d.Log)
	if err := d.openAgent(ctx, file, machine); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.closeRunner()) }()

	candidate := &leader.Candidate{
		Identity: leader.Identity{Name: d.Name, Alone: d.isAlone(), Format: api.Format, Settings: settings},
		Replica:  replica, Member: d.member, Log: d.Log, Now: d.now, Changed: d.noteChange,
	}
	d.member.Bus().Handle(peerProtocol, d.servePeer(ctx))
	var parts sync.WaitGroup
	parts.Go(func() { candidate.Serve(ctx) })
	parts.Go(func() { replica.KeepHistory(ctx, d.member) })
	parts.Go(func() { fail(d.agent.Run()) })
	parts.Go(func() { d.markAlive(ctx) })
	parts.Go(func() { d.composeMail(ctx) })
	parts.Go(func() { d.outbox.Run(ctx, func() []string { return d.mailCommand(replica) }) })
	parts.Go(func() { d.serveReloads(ctx, d.isAlone() && settings.KeepHistory != file.Settings.KeepHistory) })
	parts.Go(func() { d.withdrawUnclearRetention(ctx) })
	parts.Go(func() { d.watchTimeMarks(ctx, replica) })
	parts.Go(func() { d.serveSocket(ctx, listener) })
	parts.Go(func() { d.servePage(ctx, file.Local.WebListen) })
	go d.file.watch(ctx.Done()) // Not waited for, since a hung mount could hold it for ever.
	d.Log.Info("serving", "node", d.Name, "cluster", file.Settings.Cluster, "version", d.Version, "socket", d.Socket)

	select {
	case <-stopping.Done():
	case err = <-d.member.Failed():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	fail(nil)
	parts.Wait()
	closeMember()
	return err
}

// prepare fills in the defaults, and checks the file against the machine.
func (d *daemon) prepare() (file *config.File, machine topology.Machine, err error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, machine, err
	}
	d.Name, d.Socket = topology.ShortName(cmp.Or(d.Name, host)), cmp.Or(d.Socket, api.Local().Socket)
	if err := config.CheckName(d.Name); err != nil {
		return nil, machine, fmt.Errorf("%w; give the node one with --name", err)
	}
	d.State, err = filepath.Abs(cmp.Or(d.State, config.DefaultStateDir))
	if err != nil {
		return nil, machine, err
	}
	d.file = &ownFile{path: cmp.Or(d.Config, config.DefaultPath), optional: d.Config == ""}
	file, err = d.file.load()
	if err != nil {
		return nil, machine, err
	}
	machine, err = topology.Detect()
	if err != nil {
		return nil, machine, err
	}
	if _, err := topology.Offer(machine, file.Settings.Node(d.Name).Overrides); err != nil {
		return nil, machine, fmt.Errorf("%s: for %s, %w", d.file.path, d.Name, err)
	}
	if err := os.MkdirAll(d.State, 0o755); errors.Is(err, os.ErrPermission) {
		return nil, machine, fmt.Errorf("%w; run as root, or name a directory of your own with --state", err)
	} else if err != nil {
		return nil, machine, err
	}
	return file, machine, nil
}

func (d *daemon) openAgent(ctx context.Context, file *config.File, machine topology.Machine) error {
	dir := d.runsDir()
	runner, held, err := launch.Open(launch.Config{Dir: dir, Cluster: file.Settings.Cluster, Node: d.Name, Log: d.Log})
	if err != nil {
		return err
	}
	d.runner = runner
	journal, err := runner.JournalID()
	if err != nil {
		return errors.Join(err, d.closeRunner())
	}
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad pointer.
	d.agent = agent.New(ctx, agent.Config{
		Joined: state.Joined{
			Name: d.Name, Journal: journal, Machine: machine,
			Stopped: d.lastStop(),
			Version: d.Version, Format: api.Format, Booted: d.now().Add(-time.Duration(info.Uptime) * time.Second),
		},
		Runner: runner, Held: held, Client: d.member.Client(), Socket: d.Socket, Digest: d.file.digest, Now: d.now, Dir: d.State, Log: d.Log,
		Address: func() string { return d.member.Bus().Self().Addr }, Problems: d.troubles,
	})
	return nil
}

func (d *daemon) runsDir() string { return filepath.Join(d.State, "runs") }

func (d *daemon) closeRunner() error {
	if d.Throwaway {
		return d.runner.Shutdown()
	}
	return d.runner.Close()
}

func (d *daemon) now() time.Time { return time.Now().Add(d.PretendClock) }
