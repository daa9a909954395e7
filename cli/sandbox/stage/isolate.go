package stage

// This file gives each node of the sandbox a host name of its own that resolves, as MPI and `hostname` need.
// That takes a UTS namespace for each node, and one mount namespace with another /etc/hosts.

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"
)

// HostsFile is the file that the probe tries to mount over.
const HostsFile = "/etc/hosts"

// ExitCannotStart is a shell's exit status for a program that it cannot start.
const ExitCannotStart = 127

// FindIsolation returns the attributes that start a process in such namespaces, or nil if there is no way.
// Some systems grant a user namespace and then refuse all that it is for, so each way is tried out.
func FindIsolation() *syscall.SysProcAttr {
	const namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS
	asRoot := &syscall.SysProcAttr{Cloneflags: namespaces}
	// The user keeps their ids in the user namespace, and neither the daemons nor their program get its rights.
	inUserNamespace := &syscall.SysProcAttr{
		Cloneflags:  namespaces | syscall.CLONE_NEWUSER,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	}
	for _, attributes := range []*syscall.SysProcAttr{asRoot, inUserNamespace} {
		cmd := Command(Probe)
		cmd.SysProcAttr = attributes
		if err := cmd.Run(); err == nil {
			return attributes
		}
	}
	return nil
}

// RunProbe is the probe stage. It tries what the later stages will do, in namespaces that end with it.
func RunProbe() error {
	if err := MountOver(HostsFile, HostsFile); err != nil {
		return err
	}
	return unix.Sethostname([]byte(Probe))
}

// MountOver shows a file in the place of one of the machine's, in this mount namespace alone.
func MountOver(machineFile, replacement string) error {
	// Mounts would otherwise spread from this namespace to the machine's.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return unix.Mount(replacement, machineFile, "", unix.MS_BIND, "")
}

// OnNode prepares a program to run on a node. If the caller is isolated, the program gets the node's host name.
func OnNode(node string, isolated bool, argv []string) *exec.Cmd {
	if !isolated {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{}
		return cmd
	}
	cmd := Command(Host, append([]string{"--", node}, argv...)...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUTS
	return cmd
}

// RunHost is the host stage. It sets the host name, gives up the capability that allowed that, and replaces itself
// with the program. It returns only if it fails. The caller must be locked to its thread, whose capabilities count.
func RunHost(name string, argv []string) error {
	if err := unix.Sethostname([]byte(name)); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return cli.Exit(err, ExitCannotStart)
	}
	err = syscall.Exec(path, argv, os.Environ())
	return cli.Exit(err, ExitCannotStart)
}
