package check

// This file checks the machine itself: its hardware, its cgroups and its clock.

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/node/config"
	"skerry/topology"
)

// checkHardware checks that the machine has what the file says that it offers.
func (c *checker) checkHardware(settings config.Node) {
	machine, err := topology.Detect()
	if err != nil {
		c.fault("hardware", err.Error(), "mount /proc and /sys")
		return
	}
	offer, err := topology.Offer(machine, settings.Overrides)
	if err != nil {
		c.fault("hardware", "for "+c.nodeName+", "+err.Error(), "") // The message has the remedy.
		return
	}
	const offers = "%s offers %d CPUs, %s of memory and %d GPUs"
	c.ok("hardware", fmt.Sprintf(offers, c.nodeName, len(offer.CPUs), offer.Memory, len(offer.GPUs)))
	for _, gpu := range offer.GPUs {
		c.checkGPU(gpu.Path)
	}
	c.checkGPUTypes(offer.GPUs, settings.Overrides.GPUMemory)

	island, _ := c.file.Settings.Locate(c.nodeName)
	needsIsland := len(c.file.Settings.Islands) > 0 && len(offer.CPUs) > 0 // A node without CPUs runs no jobs.
	if needsIsland && island == "" {
		c.warn("hardware", c.nodeName+" is in no declared island", "list it under [islands]")
	}
}

func (c *checker) checkGPU(device string) {
	_, err := os.Stat(device)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.fault("hardware", "the GPU "+device+" is missing", "load its driver, or correct gpus in the file")
	case err != nil:
		c.warn("hardware", "a GPU cannot be checked: "+err.Error(), "run this check as root")
	}
}

// checkGPUTypes warns of a gpu_memory that has no effect here. One table may serve nodes with different cards, so it is
// enough that one of its types matches.
func (c *checker) checkGPUTypes(gpus []topology.GPU, sizes []topology.TypeMemory) {
	if len(gpus) == 0 || len(sizes) == 0 {
		return
	}
	var models []string
	for _, gpu := range gpus {
		if slices.ContainsFunc(sizes, func(size topology.TypeMemory) bool { return gpu.Is(size.Type) }) {
			return
		}
		if gpu.Model != "" && !slices.Contains(models, gpu.Model) {
			models = append(models, gpu.Model)
		}
	}
	remedy := `give the cards their type under gpus, as in "a100:/dev/nvidia0"`
	if len(models) > 0 {
		remedy = "use words of the model " + strings.Join(models, " or ")
	}
	c.warn("hardware", "no type in gpu_memory matches a card of "+c.nodeName, remedy)
}

const cgroupsAreFine = "jobs can be held to their CPUs, memory and GPUs"

// checkCgroups takes the word of a running daemon, whose cgroup and user may not be the caller's.
func (c *checker) checkCgroups() {
	if c.ownNode == nil {
		c.surveyCgroups()
		return
	}
	for _, limit := range c.ownNode.Unenforced {
		c.warn("cgroups", "cannot enforce "+limit.What+": "+limit.Why, limit.Remedy)
	}
	if len(c.ownNode.Unenforced) == 0 {
		c.ok("cgroups", cgroupsAreFine)
	}
}

// surveyCgroups finds what a daemon in this process's cgroup could not enforce, with one warning for each error.
func (c *checker) surveyCgroups() {
	controllersByError := map[string][]string{}
	for controller, err := range cgroup.PredictMissing() {
		why := err.Error()
		controllersByError[why] = append(controllersByError[why], string(controller))
	}
	if len(controllersByError) == 0 {
		c.ok("cgroups", cgroupsAreFine)
		return
	}
	remedy := "mount /sys/fs/cgroup writable, and delegate these controllers to the daemon"
	if os.Geteuid() != 0 {
		remedy = "run the daemon, and this check, as root"
	}
	for _, why := range slices.Sorted(maps.Keys(controllersByError)) {
		controllers := controllersByError[why]
		slices.Sort(controllers)
		c.warn("cgroups", "cannot enforce "+strings.Join(controllers, ", ")+": "+why, remedy)
	}
}

// checkClock compares the clock with the leader's. Without a leader, it asks the kernel whether NTP keeps it.
func (c *checker) checkClock() {
	const remedy = "run NTP on every node, as with: timedatectl set-ntp true"
	switch {
	case c.ownNode != nil && c.ownNode.ClockOffset != 0:
		offset := c.ownNode.ClockOffset.Abs().Round(time.Second)
		c.fault("clock", fmt.Sprintf("it is %s off the leader's", offset), remedy)
	case c.ownNode != nil:
		c.ok("clock", "it agrees with the leader's")
	case clockIsSynchronised():
		c.ok("clock", "it is synchronised")
	default:
		c.warn("clock", "nothing keeps it synchronised, so the dates of jobs may be wrong", remedy)
	}
}

func clockIsSynchronised() bool {
	state, err := unix.Adjtimex(&unix.Timex{}) // With no mode set, this only reads.
	return err == nil && state != unix.TIME_ERROR
}
