package check

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/node/config"
	"skerry/topology"
)

func (k *checker) checkHardware(settings config.Node) {
	machine, err := topology.Detect()
	if err != nil {
		k.fault("hardware", err.Error(), "mount /proc and /sys")
		return
	}
	offer, err := topology.Offer(machine, settings.Overrides)
	if err != nil {
		k.fault("hardware", "for "+k.name+", "+err.Error(), "") // The message has the remedy.
		return
	}
	k.ok("hardware", fmt.Sprintf("%s offers %d CPUs, %s of memory and %d GPUs", k.name, len(offer.CPUs), offer.Memory, len(offer.GPUs)))
	for _, gpu := range offer.GPUs {
		if _, err := os.Stat(gpu.Path); errors.Is(err, fs.ErrNotExist) {
			k.fault("hardware", "the GPU "+gpu.Path+" is missing", "load its driver, or correct gpus in the file")
		} else if err != nil {
			k.warn("hardware", "a GPU cannot be checked: "+err.Error(), "run this check as root")
		}
	}
	if island, _ := k.file.Settings.Locate(k.name); island == "" && len(k.file.Settings.Islands) > 0 && len(offer.CPUs) > 0 {
		k.warn("hardware", k.name+" is in no declared island", "list it under [islands]")
	}
}

func (k *checker) checkPaths(settings config.Node) {
	for _, hook := range [][2]string{{"prolog", settings.Host.Prolog}, {"epilog", settings.Host.Epilog}} {
		if _, err := exec.LookPath(hook[1]); hook[1] != "" && err != nil {
			k.fault("paths", fmt.Sprintf("the %s %s cannot be run", hook[0], hook[1]), "copy it to this node, and run chmod +x on it")
		}
	}
	if info, err := os.Stat(settings.Host.ScratchDir); err != nil || !info.IsDir() {
		k.fault("paths", "scratch, "+settings.Host.ScratchDir+", is not a directory", "make it, or correct scratch in the file")
	}
	for _, path := range settings.Health.Mounts {
		mounted, err := mountinfo.Mounted(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			k.fault("paths", path+" cannot be checked: "+err.Error(), "mend the mount, or run this check as root")
		} else if !mounted {
			k.fault("paths", path+" is not mounted, so the node would take no work", "mount it, or take it out of mounts in the file")
		}
	}
	k.checkLogind()
}

// leastRoom is what the log of changes and its snapshots can take on a busy cluster.
const leastRoom = topology.GiB

func (k *checker) checkState() {
	dir := k.state
	var stat unix.Statfs_t
	for unix.Statfs(dir, &stat) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	const elsewhere = "give the daemon a directory on a local disk with --state"
	switch room := topology.Bytes(stat.Bavail) * topology.Bytes(stat.Bsize); {
	case !k.serving && unix.Access(dir, unix.W_OK) != nil:
		k.fault("state", "this user cannot write to "+dir, "run as root, or name a directory of your own with --state")
	case stat.Type == unix.NFS_SUPER_MAGIC:
		k.warn("state", k.state+" is on NFS, where a server's outage stops this node", elsewhere)
	case stat.Type == unix.TMPFS_MAGIC:
		k.warn("state", k.state+" is in memory, so a reboot loses it", elsewhere+", or set voter = false for this node")
	case room < leastRoom:
		k.warn("state", fmt.Sprintf("%s has only %s free", k.state, room), "make room, or "+elsewhere)
	default:
		k.ok("state", fmt.Sprintf("%s has %s free", k.state, room))
	}
}

// checkCgroups takes the word of a running daemon, whose cgroup and user may not be the caller's.
func (k *checker) checkCgroups() {
	lacking := map[string][]string{}
	remedy := "mount /sys/fs/cgroup writable, and delegate these controllers to the daemon"
	if k.self != nil {
		for _, gap := range k.self.Unenforced {
			k.warn("cgroups", "cannot enforce "+gap.What+": "+gap.Why, gap.Remedy)
		}
	} else {
		for ability, why := range cgroup.Survey() {
			lacking[why.Error()] = append(lacking[why.Error()], string(ability))
		}
	}
	if os.Geteuid() != 0 {
		remedy = "run the daemon, and this check, as root"
	}
	for _, why := range slices.Sorted(maps.Keys(lacking)) {
		k.warn("cgroups", "cannot enforce "+strings.Join(slices.Sorted(slices.Values(lacking[why])), ", ")+": "+why, remedy)
	}
	if len(lacking) == 0 && (k.self == nil || len(k.self.Unenforced) == 0) {
		k.ok("cgroups", "jobs can be held to their CPUs, memory and GPUs")
	}
}

func (k *checker) checkClock() {
	const remedy = "run NTP on every node, as with: timedatectl set-ntp true"
	state, err := unix.Adjtimex(&unix.Timex{})
	switch {
	case k.self != nil && k.self.ClockOffset != 0:
		k.fault("clock", fmt.Sprintf("it is %s off the leader's", k.self.ClockOffset.Abs().Round(time.Second)), remedy)
	case k.self != nil:
		k.ok("clock", "it agrees with the leader's")
	case err == nil && state != unix.TIME_ERROR:
		k.ok("clock", "it is synchronised")
	default:
		k.warn("clock", "nothing keeps it synchronised, so the dates of jobs may be wrong", remedy)
	}
}

// checkCommands finds a Slurm that was left installed.
func (k *checker) checkCommands() {
	path, err := exec.LookPath("sbatch")
	if err != nil {
		return
	}
	target, _ := filepath.EvalSymlinks(path) // It was found a moment ago.
	if self, _ := os.Executable(); target != self && filepath.Base(target) != "skerry" {
		k.warn("commands", "the first sbatch on PATH, "+path+", is not skerry's", "remove Slurm's commands, or put skerry's before them on PATH")
	}
}
