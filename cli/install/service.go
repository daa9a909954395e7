package install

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

	// answerTimeout is long because a daemon reads its whole log before it answers.
	answerTimeout = 2 * time.Minute
	// leaderTimeout is short because the other nodes may not be installed yet.
	leaderTimeout = 8 * time.Second
	askTimeout    = 2 * time.Second
	askEvery      = 100 * time.Millisecond
)

// Jobs inherit what the unit sets, so it confines nothing.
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
	if output, err := exec.Command("systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}

func serviceRuns() bool { return systemctl("is-active", "--quiet", unitName) == nil }

func writeUnit(binary string) error { return putOwn(unitPath, fmt.Sprintf(unitText, binary)) }

// daemon is the service's, whatever the caller's $SKERRY_SOCKET says.
func daemon() api.Client { return api.Client{Socket: api.DefaultSocket} }

func askDaemon(ctx context.Context) (api.Membership, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return api.Members.Do(ctx, daemon(), api.None{})
}

// startService starts or restarts the daemon. If that fails, it shows the daemon's log.
func startService(ctx context.Context) (members api.Membership, err error) {
	if err := systemctl("enable", unitName); err != nil { // This reloads the unit too.
		return members, err
	}
	began := time.Now()
	err = systemctl("restart", unitName)
	if err == nil {
		members, err = awaitDaemon(ctx)
	}
	if err != nil {
		showLog(began)
		return members, fmt.Errorf("%w; systemd keeps trying. `journalctl -u skerry` has the whole log, and `skerry check` finds common faults", err)
	}
	return members, nil
}

// awaitDaemon waits for an answer, and then a little for a leader.
func awaitDaemon(ctx context.Context) (api.Membership, error) {
	deadline := time.Now().Add(answerTimeout)
	answered := false
	for ; ; time.Sleep(askEvery) {
		members, err := askDaemon(ctx)
		if err == nil && !answered {
			deadline = time.Now().Add(leaderTimeout)
			answered = true
		}
		switch late := time.Now().After(deadline); {
		case !serviceRuns():
			return members, errors.New("the daemon exited as it started")
		case err == nil && (members.Leader != "" || late):
			return members, nil
		case late:
			return members, fmt.Errorf("the daemon does not answer at %s", api.DefaultSocket)
		}
	}
}

func showLog(since time.Time) {
	_ = exec.Command("journalctl", "--sync").Run() // Without it, only the last lines may be missing.
	// Its own complaint, if it has one, is shown in the log's place.
	log, _ := exec.Command("journalctl", "--unit", unitName, "--since", fmt.Sprintf("@%d", since.Unix()), "--lines=15", "--output=cat", "--quiet").CombinedOutput()
	for line := range strings.Lines(string(log)) {
		fmt.Fprintln(os.Stderr, "  |", job.Printable(strings.TrimSpace(line)))
	}
}

func removeService() error {
	if !exists(unitPath) {
		return nil
	}
	if err := systemctl("disable", "--now", unitName); err != nil {
		return err
	}
	_ = systemctl("reset-failed", unitName) // It refuses a unit that has not failed and is already unloaded.
	return errors.Join(removeOwn(unitPath), removeDeadSocket(), systemctl("daemon-reload"))
}

// removeDeadSocket spares commands the wait for a daemon that is not coming back.
func removeDeadSocket() error {
	conn, err := net.Dial("unix", api.DefaultSocket)
	if err == nil {
		return conn.Close() // One that was started by hand.
	}
	if !errors.Is(err, syscall.ECONNREFUSED) { // There is no socket, or its daemon is only busy.
		return nil
	}
	return removeIfThere(api.DefaultSocket)
}
