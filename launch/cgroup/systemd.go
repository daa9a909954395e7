package cgroup

// When systemd restarts a unit, it kills all that is in the unit's cgroup. So that jobs outlive a restart of the
// daemon, the supervisor moves to a transient scope of its own before it creates its tree.

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/unit"
	"github.com/godbus/dbus/v5"
)

// systemdTimeout bounds the whole exchange with systemd.
const systemdTimeout = 20 * time.Second

func underSystemd() bool { return !isAbsent("/run/systemd/system") }

// scopePrefix returns the start of the name of every scope that contains a tree of this name.
func scopePrefix(treeName string) string {
	// A hyphen is valid in the name of a scope, and easier to read than its escape.
	return strings.ReplaceAll(unit.UnitNameEscape(treeName), `\x2d`, "-") + "-"
}

// enterScope moves the caller to a new scope, and returns the scope's name.
// The library's NewSystemd would not do: it cannot ask for delegation, and its calls to systemd have no deadline.
func enterScope(treeName string, yieldCPU bool) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	conn, err := systemd.NewSystemdConnectionContext(ctx)
	if err != nil {
		return "", fmt.Errorf("reaching systemd: %w", err)
	}
	defer conn.Close()

	// The scope of a supervisor that was killed lasts as long as its jobs, so the name includes the pid.
	scope := fmt.Sprintf("%s%d.scope", scopePrefix(treeName), os.Getpid())
	properties := scopeProperties()
	if yieldCPU {
		properties = append(properties, yieldingScopeProperties()...)
	}
	results := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, scope, "fail", properties, results); err != nil {
		return "", fmt.Errorf("asking systemd for %s: %w", scope, err)
	}
	select {
	case result := <-results:
		if result != "done" {
			return "", fmt.Errorf("systemd's start of %s ended as %q", scope, result)
		}
		return scope, nil
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for %s: %w", scope, ctx.Err())
	}
}

func scopeProperties() []systemd.Property {
	return []systemd.Property{
		systemd.PropDescription("skerry's jobs"),
		// Pid 0 means the caller, in whichever PID namespace it is.
		systemd.PropPids(0),
		// At a shutdown the jobs then end before their file systems go, and so do not fail for lack of them.
		systemd.PropAfter("remote-fs.target", "network-online.target", "nss-user-lookup.target"),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		// systemd's default would limit the processes of all jobs together.
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		// The scope goes away with its last process, even if systemd counts it as failed.
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
}
