package manager

// This file shows an isolated sandbox its own versions of two files of the machine.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
)

// profileFile is read by every login shell of the Bourne family, and on many systems replaces PATH.
const profileFile = "/etc/profile"

func (m *manager) replaceMachineFiles() error {
	hosts, err := os.ReadFile(stage.HostsFile)
	if err != nil {
		return err
	}
	if err := m.replace(stage.HostsFile, "hosts", hostsWith(m.record.NodeNames(), hosts)); err != nil {
		return err
	}
	profile, err := os.ReadFile(profileFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	return m.replace(profileFile, "profile", slices.Concat(profile, []byte("\n"+m.home.PathScript())))
}

func (m *manager) replace(machineFile, name string, text []byte) error {
	path := m.home.Path(name)
	if err := home.WritePublic(path, text); err != nil {
		return err
	}
	if err := stage.MountOver(machineFile, path); err != nil {
		return fmt.Errorf("giving the sandbox its own %s: %w", machineFile, err)
	}
	return nil
}

// hostsWith gives each name a loopback address. They come first, in case the machine knows real nodes by these names.
func hostsWith(names []string, machineHosts []byte) []byte {
	var hosts []byte
	for i, name := range names {
		if strings.EqualFold(name, "localhost") {
			continue // Many a slurm.conf names its one node so, and programs count on that name's usual address.
		}
		hosts = fmt.Appendf(hosts, "127.0.2.%d %s\n", i+1, name)
	}
	return append(hosts, machineHosts...)
}
