package cgroup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Survey foresees the gaps of a tree that the caller would open, and changes nothing.
func Survey() map[Ability]error {
	gaps := map[Ability]error{}
	own, unified, err := ownDirs()
	offering := unified
	if exists("/run/systemd/system") { // The tree's scope will get all that systemd has.
		offering = "/sys/fs/cgroup"
	}
	for _, a := range controllers {
		dir := own[a] + unified
		switch {
		case err != nil:
			gaps[a] = err
		case dir == "":
			gaps[a] = fmt.Errorf("the %s controller has no mount of its own", a)
		case unix.Access(dir+"/cgroup.procs", unix.W_OK) != nil:
			gaps[a] = errors.New("this user cannot write to its cgroup")
		case unified != "" && slices.Contains(delegated, a) && !slices.Contains(strings.Fields(read(offering, "cgroup.controllers")), string(a)):
			gaps[a] = fmt.Errorf("the %s controller is not delegated to %s", a, offering)
		}
	}
	return gaps
}
