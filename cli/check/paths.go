package check

// This file checks the programs, directories and mounts that the daemon and its jobs need.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"skerry/node/config"
	"skerry/topology"
)

// minFreeSpace is what the raft log and its snapshots can take on a busy cluster.
const minFreeSpace = topology.GiB

// checkPaths checks the paths that the file gives for this node.
func (c *checker) checkPaths(settings config.Node) {
	c.checkHook("prolog", settings.Host.Prolog)
	c.checkHook("epilog", settings.Host.Epilog)
	scratch := settings.Host.ScratchDir
	if info, err := os.Stat(scratch); err != nil || !info.IsDir() {
		c.fault("paths", "scratch, "+scratch+", is not a directory", "make it, or correct scratch in the file")
	}
	for _, path := range settings.Health.Mounts {
		c.checkMount(path)
	}
}

func (c *checker) checkHook(key, path string) {
	if path == "" {
		return
	}
	if _, err := exec.LookPath(path); err != nil {
		what := fmt.Sprintf("the %s %s cannot be run", key, path)
		c.fault("paths", what, "copy it to this node, and run chmod +x on it")
	}
}

func (c *checker) checkMount(path string) {
	mounted, err := mountinfo.Mounted(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		c.fault("paths", path+" cannot be checked: "+err.Error(), "mend the mount, or run this check as root")
	case !mounted:
		c.fault("paths", path+" is not mounted, so the node would take no work",
			"mount it, or take it out of mounts in the file")
	}
}

// checkMail looks only for a command that the file names, and not for sendmail, since many a cluster sends no mail.
func (c *checker) checkMail() {
	command := c.file.Settings.MailCommand
	if len(command) == 0 {
		return
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		what := fmt.Sprintf("mail_command, %s, cannot be run, so mail would wait while this node leads", command[0])
		c.fault("mail", what, "install it on this node, or correct mail_command in the file")
	}
}

// checkStateDir checks the file system that the data directory is on, or would be made on.
func (c *checker) checkStateDir() {
	const moveIt = "give the daemon a directory on a local disk with --state"
	dir, disk := nearestFileSystem(c.stateDir)
	free := topology.Bytes(disk.Bavail) * topology.Bytes(disk.Bsize)
	switch {
	case !c.daemonRuns && unix.Access(dir, unix.W_OK) != nil: // A running daemon may well be another user's.
		c.fault("state", "this user cannot write to "+dir, "run as root, or name a directory of your own with --state")
	case disk.Type == unix.NFS_SUPER_MAGIC:
		c.warn("state", c.stateDir+" is on NFS, where a server's outage stops this node", moveIt)
	case disk.Type == unix.TMPFS_MAGIC:
		remedy := moveIt + ", or set voter = false for this node"
		c.warn("state", c.stateDir+" is in memory, so a reboot loses it", remedy)
	case free < minFreeSpace:
		c.warn("state", fmt.Sprintf("%s has only %s free", c.stateDir, free), "make room, or "+moveIt)
	default:
		c.ok("state", fmt.Sprintf("%s has %s free", c.stateDir, free))
	}
}

// nearestFileSystem returns a directory, or its nearest parent that exists, with the file system that it is on.
func nearestFileSystem(dir string) (existing string, disk unix.Statfs_t) {
	for {
		err := unix.Statfs(dir, &disk)
		parent := filepath.Dir(dir)
		if err == nil || parent == dir {
			return dir, disk
		}
		dir = parent
	}
}

// checkSlurmCommands finds a Slurm that was left installed, whose commands would run in place of skerry's.
func (c *checker) checkSlurmCommands() {
	path, err := exec.LookPath("sbatch")
	if err != nil {
		return
	}
	target, _ := filepath.EvalSymlinks(path) // It was found a moment ago.
	self, _ := os.Executable()
	if target != self && filepath.Base(target) != "skerry" {
		c.warn("commands", "the first sbatch on PATH, "+path+", is not skerry's",
			"remove Slurm's commands, or put skerry's before them on PATH")
	}
}
