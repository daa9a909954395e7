package launch

import (
	"strings"

	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

func (s *supervisor) gaps() (gaps []contract.UnenforcedLimit) {
	remedy := "run the daemon as root, with a writable /sys/fs/cgroup"
	if privileged() {
		remedy = "mount /sys/fs/cgroup writable, and delegate this controller to the daemon"
	}
	for _, g := range []struct {
		ability         cgroup.Ability
		instead, remedy string
	}{
		{cgroup.Memory, "memory is checked only once a second, and swap is not limited", remedy},
		{cgroup.Swap, "a job may swap without limit", "boot with swapaccount=1, or turn swap off"},
		{cgroup.Cpuset, "tasks start on their own CPUs but can leave them", remedy},
		{cgroup.Pids, "a job may start any number of processes", remedy},
		{cgroup.Devices, "only variables keep a job off other jobs' GPUs", remedy},
		{cgroup.Freezer, "jobs are suspended with SIGSTOP", remedy},
		{cgroup.CPUTime, "the CPU time of short-lived daemonised processes is missed", remedy},
		{cgroup.Restart, "restarting the daemon's unit kills its jobs", "see systemd's log with journalctl"},
	} {
		if err := s.tree.Gaps[g.ability]; err != nil {
			why := strings.ReplaceAll(err.Error(), "\n", "; ")
			gaps = append(gaps, contract.UnenforcedLimit{What: string(g.ability), Why: g.instead + " (" + why + ")", Remedy: g.remedy})
		}
	}
	return gaps
}
