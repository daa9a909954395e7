package cgroup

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

func underSystemd() bool { return !isAbsent("/run/systemd/system") }

// scopePrefix starts the name of each scope that holds a tree of this name.
func scopePrefix(tree string) string {
	return strings.ReplaceAll(unit.UnitNameEscape(tree), `\x2d`, "-") + "-"
}

// enterScope moves the caller to a new systemd scope.
// The library's NewSystemd would not do: it cannot ask for delegation, and its calls to systemd have no deadline.
func enterScope(name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	conn, err := systemd.NewSystemdConnectionContext(ctx)
	if err != nil {
		return "", fmt.Errorf("reaching systemd: %w", err)
	}
	defer conn.Close()
	// The scope of a supervisor that was killed lasts as long as its jobs, so each has its own name.
	scope := fmt.Sprintf("%s%d.scope", scopePrefix(name), os.Getpid())
	done := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, scope, "fail", []systemd.Property{
		systemd.PropDescription("skerry's jobs"),
		systemd.PropPids(0), // The caller, in whichever PID namespace it is.
		// At a shutdown the jobs then end before their file systems do, and so do not fail for want of them.
		systemd.PropAfter("remote-fs.target", "network-online.target", "nss-user-lookup.target"),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done); err != nil {
		return "", fmt.Errorf("asking systemd for %s: %w", scope, err)
	}
	select {
	case result := <-done:
		if result != "done" {
			return "", fmt.Errorf("systemd's start of %s ended as %q", scope, result)
		}
		return scope, nil
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for %s: %w", scope, ctx.Err())
	}
}
