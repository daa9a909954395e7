package supervisor

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/identity"
)

// consequences says what happens on a node whose cgroups lack an ability. An empty remedy means the usual one.
var consequences = []struct {
	ability cgroup.Controller
	effect  string
	remedy  string
}{
	{ability: cgroup.Memory, effect: "memory is checked only once a second, and swap is not limited"},
	{ability: cgroup.Swap, effect: "a job may swap without limit", remedy: "boot with swapaccount=1, or turn swap off"},
	{ability: cgroup.Cpuset, effect: "tasks start on their own CPUs but can leave them"},
	{ability: cgroup.Pids, effect: "a job may start any number of processes"},
	{ability: cgroup.Devices, effect: "only variables keep a job off other jobs' GPUs"},
	{ability: cgroup.Freezer, effect: "jobs are suspended with SIGSTOP"},
	{ability: cgroup.CPUTime, effect: "the CPU time of short-lived daemonised processes is missed"},
	{ability: cgroup.CPUWeight, effect: "jobs do not give way to whoever sits at this workstation"},
	{
		ability: cgroup.Restart,
		effect:  "restarting the daemon's unit kills its jobs",
		remedy:  "see systemd's log with journalctl",
	},
}

// unenforcedLimits lists what this node cannot do for its jobs, for `skerry status`.
func (s *supervisor) unenforcedLimits() []contract.UnenforcedLimit {
	usualRemedy := "run the daemon as root, with a writable /sys/fs/cgroup"
	if identity.Privileged() {
		usualRemedy = "mount /sys/fs/cgroup writable, and delegate this controller to the daemon"
	}
	var limits []contract.UnenforcedLimit
	for _, consequence := range consequences {
		err := s.tree.Missing[consequence.ability]
		if err == nil {
			continue
		}
		limits = append(limits, contract.UnenforcedLimit{
			What:   string(consequence.ability),
			Why:    fmt.Sprintf("%s (%s)", consequence.effect, strings.ReplaceAll(err.Error(), "\n", "; ")),
			Remedy: cmp.Or(consequence.remedy, usualRemedy),
		})
	}
	if s.isolationErr != nil {
		const effect = "an output file on a hung file system can delay other jobs' starts"
		limits = append(limits, contract.UnenforcedLimit{
			What:   "isolation",
			Why:    fmt.Sprintf("%s (%v)", effect, s.isolationErr),
			Remedy: "run Linux 5.9 or later",
		})
	}
	return limits
}
