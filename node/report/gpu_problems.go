package report

// This file words the problems of single GPUs for `skerry status`.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/topology"
)

// idleTooLong is how long a card may be held and idle before `skerry status` names it.
const idleTooLong = time.Hour

// addGPUProblems names the cards that do less than they could.
func (l *problemList) addGPUProblems(n *api.Node, logFormat int) {
	for index := range n.GPUs {
		status := gpuState(n, index).Status
		l.addOutsiders(n, index, &status)
		for _, use := range status.Runs {
			if use.Idle >= idleTooLong {
				what := fmt.Sprintf("GPU %d is held by job %d, which has left it idle for %s",
					index, use.Run.Job, job.FormatDuration(use.Idle.Truncate(time.Minute)))
				l.addOn(kindGPU, n.Name, what, "ask the job's owner; gpu_idle_limit on a partition ends such jobs")
			}
		}
	}
	if logFormat >= 2 && !n.Silent { // Format 1 has no shares, and does not record the cards' memory.
		l.addUnsharedGPUs(n)
	}
	for _, withheld := range n.WithheldGPUs {
		l.addWithheldGPU(n, withheld)
	}
}

func (l *problemList) addOutsiders(n *api.Node, index int, status *contract.GPUStatus) {
	if len(status.Outsiders) == 0 {
		return
	}
	var processes []string
	named := job.Bytes(0)
	for _, p := range status.Outsiders {
		details := []string{fmt.Sprint("pid ", p.PID), p.User, p.Memory.String()}
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" || detail == "0" })
		processes = append(processes, fmt.Sprintf("%s (%s)", cmp.Or(p.Name, "a process"), strings.Join(details, ", ")))
		named += p.Memory
	}
	if rest := status.OutsideMemory - named; rest > 0 {
		processes = append(processes, fmt.Sprintf("others (%s)", rest))
	}
	what := fmt.Sprintf("GPU %d is used outside any job by %s", index, job.JoinWords(processes, "and"))
	l.addOn(kindGPU, n.Name, job.Printable(what),
		"have its owner run it with srun; until then, shares get only the rest")
}

// addUnsharedGPUs makes one problem of the cards that offer no shares for the same reason.
func (l *problemList) addUnsharedGPUs(n *api.Node) {
	type reason struct{ why, remedy string }
	var reasons []reason
	indexes := map[reason][]string{}
	for index, gpu := range n.GPUs {
		status := gpuState(n, index).Status
		var r reason
		r.why, r.remedy = whyNoShares(gpu, &status)
		if r.remedy == "" || slices.Contains(n.OffGPUs, index) {
			continue
		}
		if indexes[r] == nil {
			reasons = append(reasons, r)
		}
		indexes[r] = append(indexes[r], fmt.Sprint(index))
	}
	for _, r := range reasons {
		l.addOn(kindGPU, n.Name, fmt.Sprintf("no shares of GPU %s: %s", strings.Join(indexes[r], ","), r.why), r.remedy)
	}
}

// addWithheldGPU is silent where nothing is amiss: about a processor's graphics beside a real card, and about the cards
// of other containers.
func (l *problemList) addWithheldGPU(n *api.Node, withheld topology.WithheldGPU) {
	gpu := withheld.GPU
	name := fmt.Sprintf("the %s at %s is not offered", cmp.Or(gpu.Model, "GPU"), gpu.Address)
	seemsComplete := len(n.GPUs) > 0 && n.Sick == nil
	switch {
	case withheld.Reason == topology.InMIGMode:
		l.addOn(kindGPU, n.Name, name+", since it is in MIG mode",
			fmt.Sprintf("run `nvidia-smi -i %s -mig 0` there, and share it with --gpu-mem", gpu.Address))
	case seemsComplete:
	case withheld.Reason == topology.NoDeviceFile:
		l.addOn(kindGPU, n.Name, fmt.Sprintf("%s, since %s does not exist", name, gpu.Path),
			"running nvidia-smi as root makes it, and nvidia-persistenced does so at each boot")
	case withheld.Reason == topology.DeviceUnknown:
		l.addOn(kindGPU, n.Name, name+", since only nvidia-smi lists it, and not /proc/driver/nvidia",
			"list the devices under `gpus` in [[nodes]], in nvidia-smi's order, or write gpus = []")
	}
}
