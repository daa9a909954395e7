package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"
)

// isolation finds a way to get mount and host name namespaces, or returns nil.
// Some systems grant a user namespace and then refuse all that it is for, so each way is tried out.
func isolation() *syscall.SysProcAttr {
	const flags = syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS
	for _, attr := range []*syscall.SysProcAttr{
		{Cloneflags: flags},
		{
			// The user stays who they are, and only the keeper has the rights of the namespace.
			Cloneflags: flags | syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		},
	} {
		cmd := stageCommand(probeStage)
		cmd.SysProcAttr = attr
		if cmd.Run() == nil {
			return attr
		}
	}
	return nil
}

const hostsFile = "/etc/hosts"

func probe() error { return errors.Join(coverHosts(hostsFile), unix.Sethostname([]byte("n1"))) }

// coverHosts shows path as /etc/hosts, in this mount namespace alone.
func coverHosts(path string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return unix.Mount(path, hostsFile, "", unix.MS_BIND, "")
}

// resolveNames makes the nodes' names resolve to loopback, ahead of the machine's own entries.
func resolveNames(path string, names []string) error {
	machine, err := os.ReadFile(hostsFile)
	if err != nil {
		return err
	}
	var hosts strings.Builder
	for i, name := range names {
		fmt.Fprintf(&hosts, "127.0.2.%d %s\n", i+1, name)
	}
	if err := os.WriteFile(path, append([]byte(hosts.String()), machine...), 0o644); err != nil {
		return err
	}
	return coverHosts(path)
}

// onHost prepares a program to run under a node's host name.
func onHost(name string, argv []string) *exec.Cmd {
	cmd := stageCommand(hostStage, append([]string{"--host", name, "--"}, argv...)...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUTS
	return cmd
}

// becomeHost takes a host name, gives up the right to, and turns into the program.
func becomeHost(name string, argv []string) error {
	if err := errors.Join(unix.Sethostname([]byte(name)), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return err
	}
	path, err := exec.LookPath(argv[0])
	if err == nil {
		err = syscall.Exec(path, argv, os.Environ())
	}
	return cli.Exit(err, 127)
}
