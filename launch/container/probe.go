package container

// This file is the daemon's part: finding out whether the node can run containers.

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is a user that every machine has. Root may be allowed user namespaces where others are not.
const nobody = 65534

// FindRuntime returns the path of the apptainer on PATH, with links resolved, or nothing.
func FindRuntime() string {
	path, err := exec.LookPath("apptainer")
	if err != nil {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path) // It is empty if the file has just been removed.
	return path
}

// Probe starts a container without root, from an image that has nothing but the helper.
func Probe(ctx context.Context, runtime string) error {
	dir, err := os.MkdirTemp("/tmp", "skerry-probe") // The daemon's own TMPDIR may be closed to others.
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // It has only a link.
	if err := errors.Join(os.Chmod(dir, 0o755), linkHelper(dir)); err != nil {
		return err
	}
	probe := invocation{runtime: runtime, image: dir, tempDir: "/tmp"}
	if os.Geteuid() == 0 {
		probe.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	process, err := probe.start("/"+HelperName, exitVerb)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = process.cmd.Process.Kill() }) // It may have exited.
	defer stop()
	return process.wait()
}
