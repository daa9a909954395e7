package install

// This file writes the systemd unit, and starts and removes the service.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"skerry/job"
	"skerry/node/api"
)

const (
	unitName = "skerry.service"
	unitPath = "/etc/systemd/system/" + unitName

	// startTimeout is how long a started daemon may take to answer. It is long because a daemon first reads its
	// whole raft log.
	startTimeout = 2 * time.Minute
	// leaderTimeout is how long it may then take to find a leader. It is short because the other nodes may not be
	// installed yet.
	leaderTimeout = 8 * time.Second
	// Meanwhile the daemon is asked every askEvery, and has askTimeout to answer each time.
	askEvery   = 100 * time.Millisecond
	askTimeout = 2 * time.Second
)

// unitText takes the path of the binary. Jobs inherit what the unit sets, so it confines nothing.
const unitText = ownMark + `. Make your changes with: systemctl edit skerry
[Unit]
Description=skerry workload manager
Documentation=man:skerry(1)
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=%[1]s serve
ExecReload=%[1]s reload
# With on-failure, a stray TERM, INT, HUP or PIPE would count as a clean exit.
Restart=always
RestartSec=3
# Jobs run in a scope of their own, which stopping this unit leaves alone.
KillMode=mixed
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`

func systemctl(args ...string) error {
	output, err := exec.Command("systemctl", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}

func isActive(unit string) bool { return systemctl("is-active", "--quiet", unit) == nil }

func serviceRuns() bool { return isActive(unitName) }

func writeUnit(binary string) error { return putOwn(unitPath, fmt.Sprintf(unitText, binary)) }

// serviceClient reaches the service's daemon, whatever the caller's $SKERRY_SOCKET says.
func serviceClient() api.Client { return api.Client{Socket: api.DefaultSocket} }

func askDaemon(ctx context.Context) (api.Membership, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return api.Members.Do(ctx, serviceClient(), api.None{})
}

// startService starts or restarts the daemon, and returns its answer. If that fails, it shows the daemon's log.
func startService(ctx context.Context) (api.Membership, error) {
	if err := systemctl("enable", unitName); err != nil { // This also has systemd read the unit anew.
		return api.Membership{}, err
	}
	began := time.Now()
	members, err := restartDaemon(ctx)
	if err != nil {
		showLog(began)
		const remedy = "`journalctl -u skerry` has the whole log, and `skerry check` finds common faults"
		return members, fmt.Errorf("%w; systemd keeps trying. %s", err, remedy)
	}
	return members, nil
}

// restartDaemon waits for the new daemon's answer, and then a little for a leader. It is no error that none comes.
func restartDaemon(ctx context.Context) (api.Membership, error) {
	if err := systemctl("restart", unitName); err != nil {
		return api.Membership{}, err
	}
	deadline := time.Now().Add(startTimeout)
	hasAnswered := false
	for {
		members, err := askDaemon(ctx)
		if err == nil && !hasAnswered {
			hasAnswered = true
			deadline = time.Now().Add(leaderTimeout)
		}
		isLate := time.Now().After(deadline)
		switch {
		case !serviceRuns():
			return members, errors.New("the daemon exited as it started")
		case err == nil && (members.Leader != "" || isLate):
			return members, nil
		case isLate:
			return members, fmt.Errorf("the daemon does not answer at %s", api.DefaultSocket)
		}
		time.Sleep(askEvery)
	}
}

// showLog prints the end of what the service has logged since a time.
func showLog(since time.Time) {
	_ = exec.Command("journalctl", "--sync").Run() // Without it, only the last lines may be missing.
	journalctl := exec.Command("journalctl", "--unit", unitName, "--since", fmt.Sprintf("@%d", since.Unix()),
		"--lines=15", "--output=cat", "--quiet")
	log, _ := journalctl.CombinedOutput() // If journalctl fails, its complaint is shown in the log's place.
	for line := range strings.Lines(string(log)) {
		fmt.Fprintln(os.Stderr, "  |", job.Printable(strings.TrimSpace(line)))
	}
}

// removeService stops the daemon and removes its unit.
func removeService() error {
	if !exists(unitPath) {
		return nil
	}
	if err := systemctl("disable", "--now", unitName); err != nil {
		return err
	}
	_ = systemctl("reset-failed", unitName) // It refuses a unit that has not failed and is already unloaded.
	unitErr := removeOwn(unitPath)
	socketErr := removeDeadSocket()
	reloadErr := systemctl("daemon-reload")
	return errors.Join(unitErr, socketErr, reloadErr)
}

// removeDeadSocket spares commands the wait for a daemon that is not coming back.
func removeDeadSocket() error {
	conn, err := net.Dial("unix", api.DefaultSocket)
	if err == nil {
		return conn.Close() // The socket is that of a daemon which was started by hand.
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return nil // There is no socket, or its daemon is only busy.
	}
	return removeIfThere(api.DefaultSocket)
}
