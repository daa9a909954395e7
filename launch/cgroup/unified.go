package cgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/unit"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// Restart is the ability of jobs to outlive a restart of the daemon's systemd unit.
const Restart Ability = "restart"

// hostLeaf takes the processes of the cgroup that a tree is made in, because on
// v2 a cgroup with processes cannot give controllers to its children.
const hostLeaf = "skerry-host"

var delegated = []Ability{Pids, Memory, Cpuset}

func enterScope(name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	conn, err := systemd.NewSystemdConnectionContext(ctx)
	if err != nil {
		return "", fmt.Errorf("reaching systemd: %w", err)
	}
	defer conn.Close()
	// The scope of a supervisor that was killed lasts as long as its jobs, so each has its own name.
	scope := fmt.Sprintf("%s-%d.scope", strings.ReplaceAll(unit.UnitNameEscape(name), `\x2d`, "-"), os.Getpid())
	done := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, scope, "fail", []systemd.Property{
		systemd.PropDescription("skerry's jobs"),
		systemd.PropPids(0), // The caller, in whichever PID namespace it is.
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

func (t *Tree) openUnified(base, name string) error {
	if filepath.Base(base) == hostLeaf {
		base = filepath.Dir(base)
	}
	lock, err := lockDir(base, 0) // Several nodes may share the cgroup.
	if err != nil {
		return err
	}
	defer lock.Close()
	dir := filepath.Join(base, name)
	if err := t.makeDir(dir); err != nil {
		return err
	}
	t.base = base
	for _, a := range controllers {
		t.Dirs[a] = dir
	}
	errVacate := vacate(base)
	offered := strings.Fields(read(base, "cgroup.controllers"))
	for _, a := range delegated {
		err := errVacate
		if !slices.Contains(offered, string(a)) {
			err = fmt.Errorf("the %s controller is not delegated to %s", a, base)
		}
		for _, parent := range []string{base, dir} {
			if err == nil {
				err = write(parent, "cgroup.subtree_control", "+"+string(a))
			}
		}
		if err != nil {
			t.lose(a, err)
		}
	}
	return nil
}

func vacate(base string) error {
	// Only the true root has no type, and it is exempt from the rule.
	if !exists(base+"/cgroup.type") || read(base, "cgroup.procs") == "" {
		return nil
	}
	leaf := filepath.Join(base, hostLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return moveAll(base, leaf)
}

func moveAll(from, to string) error {
	for range 100 { // They may fork meanwhile.
		pids := numbers(read(from, "cgroup.procs"))
		if len(pids) == 0 {
			return nil
		}
		for _, pid := range pids {
			if pid == 0 {
				return fmt.Errorf("%s holds a process of another PID namespace", from)
			}
			if err := write(to, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		time.Sleep(time.Millisecond) // One that is exiting stays listed until it has.
	}
	return fmt.Errorf("processes keep appearing in %s", from)
}

// leaveUnified puts the processes back, once no other cgroup needs the controllers.
func leaveUnified(base string) error {
	lock, err := lockDir(base, 0)
	if err != nil {
		return err
	}
	defer lock.Close()
	leaf := filepath.Join(base, hostLeaf)
	if !slices.Equal(subdirs(base), []string{leaf}) {
		return nil
	}
	for name := range strings.FieldsSeq(read(base, "cgroup.subtree_control")) {
		if err := write(base, "cgroup.subtree_control", "-"+name); err != nil {
			return err
		}
	}
	if err := moveAll(leaf, base); err != nil {
		return err
	}
	return os.Remove(leaf)
}
