package debug

// This file lists what goes into the archive, and fetches each part.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch"
	"skerry/node"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/report"
)

const (
	// infoTimeout is less than answerTimeout, so that the files can still be read after a daemon has not answered.
	infoTimeout = 10 * time.Second
	// maxSupervisorLog is how much of the end of a supervisor's log is saved.
	maxSupervisorLog = 2 << 20
)

// options is what the command line says. An empty path stands for the daemon's, or else the default.
type options struct {
	version        string
	configFile     string
	stateDir       string
	profileSeconds int
}

// sources is where the parts come from.
type sources struct {
	options
	client api.Client
	// noDaemon is set if nothing listens on the socket. A call would wait for a restart, and none is made then.
	noDaemon error
	// daemonInfo asks the daemon once, for all the parts that need its answer.
	daemonInfo func() (api.DaemonInfo, error)
}

func newSources(ctx context.Context, client api.Client, given options) *sources {
	s := &sources{options: given, client: client, noDaemon: checkListening(client.Socket)}
	s.daemonInfo = sync.OnceValues(func() (api.DaemonInfo, error) {
		if s.noDaemon != nil {
			return api.DaemonInfo{}, s.noDaemon
		}
		noAnswer := fmt.Errorf("the daemon did not answer within %s", infoTimeout)
		ctx, cancel := context.WithTimeoutCause(ctx, infoTimeout, noAnswer)
		defer cancel()
		return api.Debug.Do(ctx, client, api.None{})
	})
	return s
}

func checkListening(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("no daemon runs at %s; under systemd, `journalctl -u skerry` has its log", socket)
	}
	return nil
}

func (s *sources) parts() []part {
	parts := []part{
		{name: "the version", fetch: s.fetchVersion},
		{name: "the config file", fetch: s.fetchConfig},
		{name: "the supervisors' logs", fetch: s.fetchSupervisorLogs},
	}
	fromDaemon := []part{
		{name: "the daemon's log", fetch: s.fetchDaemonLog},
		{name: "membership", fetch: s.fetchMembership},
		{name: "the cluster's status", fetch: s.fetchStatus},
	}
	for _, kind := range api.ProfileKinds() {
		fromDaemon = append(fromDaemon, s.profilePart(kind))
	}
	for _, p := range fromDaemon {
		if s.noDaemon != nil {
			p.fetch = func(context.Context) (files, error) { return nil, s.noDaemon }
		}
		parts = append(parts, p)
	}
	return parts
}

// fetchVersion describes this binary and this machine. The daemon's own version is in daemon.txt.
func (s *sources) fetchVersion(context.Context) (files, error) {
	var system unix.Utsname
	_ = unix.Uname(&system) // It fails only on a bad pointer.
	text := fmt.Appendf(nil, "skerry: %s\nformat: %d\n", s.version, api.Format)
	text = fmt.Appendf(text, "built with: %s for %s\n", runtime.Version(), runtime.GOARCH)
	text = fmt.Appendf(text, "host: %s\n", unix.ByteSliceToString(system.Nodename[:]))
	text = fmt.Appendf(text, "kernel: %s\n", unix.ByteSliceToString(system.Release[:]))
	text = fmt.Appendf(text, "saved: %s\n", time.Now().Format(time.RFC3339))
	return files{"version.txt": text}, nil
}

func (s *sources) fetchConfig(context.Context) (files, error) {
	path := s.configFile
	if path == "" {
		info, _ := s.daemonInfo() // Its failure is named with the daemon's log.
		path = cmp.Or(info.ConfigFile, config.DefaultPath)
	}
	text, err := describeConfig(path)
	if text == nil {
		return nil, err
	}
	return files{"config.txt": text}, err
}

func (s *sources) fetchSupervisorLogs(context.Context) (files, error) {
	stateDir := s.stateDir
	if stateDir == "" {
		info, _ := s.daemonInfo() // Its failure is named with the daemon's log.
		stateDir = cmp.Or(info.StateDir, config.DefaultStateDir)
	}
	runsDir := node.RunsDir(stateDir)
	if _, err := os.ReadDir(runsDir); err != nil {
		return nil, fmt.Errorf("%w; name the daemon's directory with --state", err)
	}
	logs := files{}
	var lastErr error
	for _, path := range launch.LogFiles(runsDir) {
		tail, err := readTail(path, maxSupervisorLog)
		if err != nil {
			lastErr = err
			continue
		}
		logs["supervisors/"+filepath.Base(path)] = tail
	}
	return logs, lastErr
}

// readTail returns at most the last limit bytes of a file.
func readTail(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start := max(0, info.Size()-limit)
	return io.ReadAll(io.NewSectionReader(file, start, limit))
}

func (s *sources) fetchDaemonLog(context.Context) (files, error) {
	info, err := s.daemonInfo()
	if err != nil {
		return nil, err
	}
	about := fmt.Appendf(nil, "node: %s\nversion: %s\npid: %d\n", info.Node, info.Version, info.PID)
	about = fmt.Appendf(about, "started: %s\nlog level: %s\n", info.Started.Format(time.RFC3339), info.LogLevel)
	about = fmt.Appendf(about, "config file: %s\ndata directory: %s\n", info.ConfigFile, info.StateDir)
	return files{"daemon.txt": about, "daemon.log": info.Log, "daemon-warnings.log": info.Warnings}, nil
}

func (s *sources) fetchMembership(ctx context.Context) (files, error) {
	members, err := api.Members.Do(ctx, s.client, api.None{})
	if err != nil {
		return nil, err
	}
	document, err := asJSON(members)
	if err != nil {
		return nil, err
	}
	return files{"membership.json": document}, nil
}

// fetchStatus saves `skerry status` and the settings in force. Without a leader, there is a status that says so.
func (s *sources) fetchStatus(ctx context.Context) (files, error) {
	overview, err := api.ReadOverview(ctx, s.client, false)
	if err != nil {
		return nil, err
	}
	if overview.View != nil {
		// Root is told the admins' commands and what they printed, and either may hold a password.
		overview.View = new(report.ViewForUsers(*overview.View))
	}
	overview.Jobs = report.Public(overview.Jobs)
	status := report.NewStatus(overview)
	document, err := asJSON(status)
	if err != nil {
		return nil, err
	}
	const noColour = report.Palette(false)
	saved := files{"status.txt": []byte(status.Text(noColour)), "status.json": document}
	if overview.View == nil {
		return saved, errors.New("no leader answers, so the nodes, the queue and the settings in force are unknown")
	}
	saved["settings.txt"] = formatKeys("These settings are in force.", publicKeys(&overview.View.Settings))
	return saved, nil
}

// profilePart fetches one kind of profile.
func (s *sources) profilePart(kind api.ProfileKind) part {
	fileName := profileFileName(kind)
	fetch := func(ctx context.Context) (files, error) {
		profile, err := api.Profile.Do(ctx, s.client, api.ProfileRequest{Kind: kind, Seconds: s.profileSeconds})
		if err != nil {
			return nil, err
		}
		return files{"profiles/" + fileName: profile}, nil
	}
	return part{name: fileName, fetch: fetch}
}

func profileFileName(kind api.ProfileKind) string {
	if kind == api.GoroutineStacks {
		return string(kind) + ".txt"
	}
	return string(kind) + ".pprof"
}

func asJSON(value any) ([]byte, error) {
	document, err := json.MarshalIndent(value, "", "  ")
	return append(job.PrintableJSON(document), '\n'), err
}
