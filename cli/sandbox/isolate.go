package sandbox

// This file gives each node of the sandbox a host name of its own that resolves, as MPI and `hostname` need.
// That takes a UTS namespace for each node, and one mount namespace with another /etc/hosts.

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"
)

const hostsFile = "/etc/hosts"

// findIsolation returns the attributes that start a process in such namespaces, or nil if there is no way.
// Some systems grant a user namespace and then refuse all that it is for, so each way is tried out.
func findIsolation() *syscall.SysProcAttr {
	const namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS
	asRoot := &syscall.SysProcAttr{Cloneflags: namespaces}
	// The user keeps their ids in the user namespace, and only the manager has its rights.
	inUserNamespace := &syscall.SysProcAttr{
		Cloneflags:  namespaces | syscall.CLONE_NEWUSER,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	}
	for _, attributes := range []*syscall.SysProcAttr{asRoot, inUserNamespace} {
		cmd := stageCommand(probeStage)
		cmd.SysProcAttr = attributes
		if err := cmd.Run(); err == nil {
			return attributes
		}
	}
	return nil
}

// probe is the probe stage. It tries what the later stages will do, in namespaces that end with it.
func probe() error {
	if err := mountOverHosts(hostsFile); err != nil {
		return err
	}
	return unix.Sethostname([]byte("probe"))
}

// mountOverHosts shows the file at path as /etc/hosts, in this mount namespace alone.
func mountOverHosts(path string) error {
	// Mounts would otherwise spread from this namespace to the machine's.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return unix.Mount(path, hostsFile, "", unix.MS_BIND, "")
}

// makeNamesResolve writes a hosts file with the nodes' names at path, and mounts it over the machine's.
func makeNamesResolve(path string, names []string) error {
	machineHosts, err := os.ReadFile(hostsFile)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, hostsWith(names, machineHosts), 0o644); err != nil {
		return err
	}
	return mountOverHosts(path)
}

// hostsWith gives each name a loopback address. They come first, in case the machine knows real nodes by these names.
func hostsWith(names []string, machineHosts []byte) []byte {
	var hosts []byte
	for i, name := range names {
		hosts = fmt.Appendf(hosts, "127.0.2.%d %s\n", i+1, name)
	}
	return append(hosts, machineHosts...)
}

// commandOnHost prepares a program to run under a node's host name, by way of the host stage.
func commandOnHost(name string, argv []string) *exec.Cmd {
	cmd := stageCommand(hostStage, append([]string{"--host", name, "--"}, argv...)...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUTS
	return cmd
}

// execOnHost is the host stage. It sets the host name, gives up the capability that allowed that, and replaces itself
// with the program. It returns only if it fails.
func execOnHost(name string, argv []string) error {
	if err := unix.Sethostname([]byte(name)); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return cli.Exit(err, exitCannotStart)
	}
	err = syscall.Exec(path, argv, os.Environ())
	return cli.Exit(err, exitCannotStart)
}
