package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/tuning"
	"skerry/job"
	"skerry/launch"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/daemonlog"
	"skerry/node/forward"
	"skerry/node/joblog"
	"skerry/node/leader"
	"skerry/node/logs"
	"skerry/node/notify"
	"skerry/node/peer"
	"skerry/node/reload"
	"skerry/node/replica"
	"skerry/node/route"
	"skerry/node/shmwatch"
	"skerry/node/socket"
	"skerry/node/state"
	"skerry/node/token"
	"skerry/node/uptime"
	"skerry/topology"
)

// daemon is the parts of one daemon. Serve sets each field once, before any goroutine can read it.
type daemon struct {
	Options
	began       time.Time
	daemonLog   *daemonlog.Log
	log         *slog.Logger
	file        *reload.File
	fileAtStart *config.File
	machine     topology.Machine
	tokenKey    token.Key

	replica   *replica.Replica
	member    *consensus.Member
	leader    *forward.Leader
	socket    *socket.Server
	notifier  *notify.Notifier
	reloader  *reload.Reloader
	jobLog    *joblog.Log
	candidate *leader.Candidate
	runner    *launch.Client
	agent     *agent.Agent
	peers     *peer.Service

	pageProblem atomic.Pointer[string]
}

// Serve runs the daemon until stop ends or a part fails. Jobs go on without it.
func Serve(stop context.Context, options Options) (err error) {
	d := &daemon{Options: options, began: time.Now(), daemonLog: daemonlog.New(os.Stderr, options.LogLevel)}
	defer d.daemonLog.Close()
	d.log = d.daemonLog.Logger
	if err := d.prepare(); err != nil {
		return err
	}
	// The parts run under a context of their own, whose cause is the first failure of any of them.
	ctx, fail := context.WithCancelCause(context.WithoutCancel(stop))
	defer fail(nil)
	go tuning.Run(ctx) // It ends with ctx.

	d.replica = replica.New(d.StateDir, d.log, fail)
	defer func() { err = errors.Join(err, d.replica.Close()) }()

	d.member, err = consensus.Start(d.consensusConfig())
	if err != nil {
		return err
	}
	closeMember := sync.OnceFunc(d.member.Close)
	defer closeMember()
	d.leader = forward.NewLeader(d.member)

	d.socket, err = socket.Listen(d.Socket, d.log)
	if err != nil {
		return err
	}
	defer d.socket.Close()

	d.makeNotifier()
	d.makeReloader()
	d.makeCandidate() // It must come before openAgent, after which no node looks new.
	if !d.WithoutAgent {
		if err := d.openAgent(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, d.closeRunner()) }()
	}

	var parts sync.WaitGroup
	d.startParts(ctx, fail, &parts)
	select {
	case <-stop.Done():
	case err = <-d.member.Failed():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	fail(nil)
	parts.Wait()
	d.jobLog.Flush()
	closeMember() // The lead passes on before closeRunner, which may wait for jobs to die.
	return err
}

// prepare reads the config file, checks it against the machine, and makes the data directory.
func (d *daemon) prepare() (err error) {
	if err := d.fillDefaults(); err != nil {
		return err
	}
	d.file = reload.NewFile(d.ConfigFile)
	d.fileAtStart, err = d.file.Load()
	if err != nil {
		return err
	}
	d.tokenKey, err = token.NewKey(d.fileAtStart.Local.Secret)
	if err != nil {
		return err
	}
	d.machine, err = topology.Detect()
	if err != nil {
		return err
	}
	if _, err := topology.Offer(d.machine, d.fileAtStart.Settings.Node(d.Name).Overrides); err != nil {
		return fmt.Errorf("%s: for %s, %w", d.file.Path(), d.Name, err)
	}
	err = os.MkdirAll(d.StateDir, 0o755)
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; run as root, or name a directory of your own with --state", err)
	}
	return err
}

func (d *daemon) consensusConfig() consensus.Config {
	local := &d.fileAtStart.Local
	own := d.fileAtStart.Settings.Node(d.Name)
	return consensus.Config{
		Dir:        d.StateDir,
		Cluster:    d.clusterName(),
		Name:       d.Name,
		Secret:     local.Secret,
		Peers:      local.Peers,
		Listen:     d.Listen,
		Port:       local.Port,
		Network:    local.Network,
		Voter:      own.MayVote(),
		LastResort: own.VotesAsLastResort(),
		Version:    d.Version,
		Format:     api.Format,
		FSM:        d.replica,
		OnReplica:  d.replica.Open,
		OnDiverged: d.replica.Diverged,
		Log:        d.log,
	}
}

// makeNotifier comes before the candidate and the peers, which the notifier uses only once it runs.
func (d *daemon) makeNotifier() {
	d.notifier = notify.New(notify.Config{
		ReadState: d.replica.Locked,
		Leads:     func() bool { return d.candidate.Leads() },
		HasLeader: d.hasLeader,
		Commit: func(ctx context.Context, update *state.OutboxUpdate) bool {
			return d.candidate.UpdateOutbox(ctx, update)
		},
		Leader:     d.leader,
		ErrorTail:  func(ctx context.Context, j *job.Job) api.Tail { return d.peers.ErrorTail(ctx, j) },
		ReadStatus: d.readClusterStatus,
		Now:        d.now,
		Log:        d.log,
	})
}

func (d *daemon) makeReloader() {
	d.reloader = &reload.Reloader{
		Node:     d.Name,
		StateDir: d.StateDir,
		File:     d.file,
		AtStart:  d.fileAtStart,
		Leader:   d.leader,
		Reloaded: d.notifier.RetryNow, // The reload may have mended mail_command.
		Log:      d.log,
	}
}

// makeCandidate makes the part that leads the cluster whenever this node is elected.
func (d *daemon) makeCandidate() {
	_, err := os.Stat(RunsDir(d.StateDir))
	isNewNode := errors.Is(err, fs.ErrNotExist)
	d.jobLog = joblog.New(d.log)
	d.candidate = &leader.Candidate{
		Identity: leader.Identity{
			Name:     d.Name,
			Alone:    d.fileAtStart.Local.Secret == nil,
			Format:   api.Format,
			Settings: d.reloader.StartingSettings(isNewNode),
		},
		Replica: d.replica,
		Member:  d.member,
		Log:     d.log,
		Now:     d.now,
		Changed: func(change state.Change) {
			d.jobLog.Note(change)
			d.notifier.Note(change)
		},
	}
}

// openAgent connects to the supervisor and makes the agent. If it succeeds, the caller must call closeRunner.
func (d *daemon) openAgent(ctx context.Context) error {
	runner, recordedRuns, err := launch.Open(launch.Config{
		Dir:      RunsDir(d.StateDir),
		Cluster:  d.clusterName(),
		Node:     d.Name,
		Log:      d.log,
		LogLevel: d.LogLevel,
		YieldCPU: d.fileAtStart.Settings.Node(d.Name).Workstation,
	})
	if err != nil {
		return err
	}
	d.runner = runner
	journalID, err := runner.JournalID()
	if err != nil {
		return errors.Join(err, d.closeRunner())
	}
	var launcher agent.Launcher = runner
	if d.WrapLauncher != nil {
		launcher = d.WrapLauncher(runner)
	}
	shmDir := shmwatch.Dir
	if d.SharesShm {
		shmDir = ""
	}
	d.agent = agent.New(ctx, agent.Config{
		Joined: state.Joined{
			Name:    d.Name,
			Journal: journalID,
			Machine: d.machine,
			Stopped: uptime.LastOutage(d.StateDir, d.now(), d.log),
			Version: d.Version,
			Format:  api.Format,
			Booted:  d.bootTime(),
			Boot:    uptime.BootID(d.fileAtStart.Settings.Pretend),
		},
		Runner:   runner,
		Launcher: launcher,
		Held:     recordedRuns,
		Client:   d.member.Client(),
		Socket:   d.Socket,
		Digest:   d.file.Digest,
		Address:  func() string { return d.member.Bus().Self().Addr },
		Problems: d.problems,
		Now:      d.now,
		Dir:      d.StateDir,
		ShmDir:   shmDir,
		Log:      d.log,
	})
	return nil
}

// startParts starts every part that runs until ctx ends.
func (d *daemon) startParts(ctx context.Context, fail context.CancelCauseFunc, parts *sync.WaitGroup) {
	peers := &peer.Service{
		Node:   d.Name,
		Member: d.member,
		Agent:  d.agent,
		Runner: d.runner,
		Logs:   logs.NewSender(d.Name, d.agent, d.runner),
		Log:    d.log,
	}
	d.peers = peers
	router := &route.Router{
		Node:       d.Name,
		Leader:     d.leader,
		Peers:      peers,
		Agent:      d.agent,
		Reloader:   d.reloader,
		Tokens:     route.Tokens{Key: d.tokenKey, ForRoot: d.TokensForRoot, Now: d.now},
		Web:        d.fileAtStart.Local.Web,
		FileAdmins: d.fileAtStart.Settings.Admins,
		Membership: d.membership,
		DaemonInfo: d.info,
	}
	d.socket.Authenticate = router.Authenticate
	handler := router.Handle
	if d.WrapHandler != nil {
		handler = d.WrapHandler(handler, Parts{Leader: d.leader, Candidate: d.candidate, Runner: d.runner})
	}
	peers.Register(ctx)
	parts.Go(func() { d.candidate.Serve(ctx) })
	parts.Go(func() { d.replica.KeepHistory(ctx, d.member) })
	if !d.WithoutAgent {
		parts.Go(func() { fail(d.agent.Run()) })
		parts.Go(func() { uptime.Record(ctx, d.StateDir, d.now, d.log) })
	}
	parts.Go(func() { d.jobLog.Run(ctx) })
	parts.Go(func() { d.notifier.Run(ctx) })
	parts.Go(func() { d.reloader.Run(ctx, d.Reload) })
	parts.Go(func() { d.reloader.WithdrawUnclearRetention(ctx) })
	parts.Go(func() { d.socket.Serve(ctx, handler) })
	parts.Go(func() { d.servePage(ctx) })
	go d.file.Watch(ctx) // Nothing waits for it, since a hung mount could hold it for ever.
	d.log.Info("serving", "node", d.Name, "cluster", d.clusterName(), "version", d.Version, "socket", d.Socket)
}

// closeRunner leaves the jobs to the supervisor, unless the daemon is a throwaway.
func (d *daemon) closeRunner() error {
	if d.Throwaway {
		return d.runner.Shutdown()
	}
	return d.runner.Close()
}

func (d *daemon) clusterName() string { return d.fileAtStart.Settings.Cluster }

func (d *daemon) hasLeader() bool {
	_, known := d.member.Leader()
	return known
}

func (d *daemon) now() time.Time { return time.Now().Add(d.PretendClock) }

func (d *daemon) bootTime() time.Time {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad pointer.
	return d.now().Add(-time.Duration(info.Uptime) * time.Second)
}
