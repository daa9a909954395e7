package submit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/parse"
	"skerry/job"
)

// propagatedUlimits are those that a job can inherit. Locked memory is always as high as the node allows.
var propagatedUlimits = [...]struct {
	name     string
	resource int
}{
	{"AS", unix.RLIMIT_AS},
	{"CORE", unix.RLIMIT_CORE},
	{"CPU", unix.RLIMIT_CPU},
	{"DATA", unix.RLIMIT_DATA},
	{"FSIZE", unix.RLIMIT_FSIZE},
	{"NOFILE", unix.RLIMIT_NOFILE},
	{"NPROC", unix.RLIMIT_NPROC},
	{"RSS", unix.RLIMIT_RSS},
	{"STACK", unix.RLIMIT_STACK},
}

func allUlimits() []int {
	var resources []int
	for _, ulimit := range propagatedUlimits {
		resources = append(resources, ulimit.resource)
	}
	return resources
}

// parsePropagate lists the resources that --propagate names. For NONE the list is empty, and not nil.
func parsePropagate(text string) ([]int, error) {
	var known []string
	for _, ulimit := range propagatedUlimits {
		known = append(known, ulimit.name)
	}
	resources := []int{}
	for _, name := range parse.SplitList(strings.ToUpper(text)) {
		at := slices.Index(known, strings.TrimPrefix(name, "RLIMIT_"))
		switch {
		case name == "ALL":
			return allUlimits(), nil
		case name == "NONE" || name == "MEMLOCK":
		case at >= 0:
			resources = append(resources, propagatedUlimits[at].resource)
		default:
			choices := strings.Join(known, ",")
			return nil, fmt.Errorf("%.40q is not a limit; write ALL, NONE or some of %s", name, choices)
		}
	}
	return resources, nil
}

// softLimits reads this process's ulimits as its parent set them.
func softLimits(resources []int) []job.Rlimit {
	// Go raises the limit on open files at start-up, and only an exec brings the old one back, even one that fails.
	var raised syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised); err == nil {
		_ = syscall.Exec(os.DevNull, nil, nil)
		// Raising it again cannot fail, since the process had that limit a moment ago.
		defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &raised) }()
	}
	var limits []job.Rlimit
	for _, resource := range resources {
		var limit syscall.Rlimit
		if err := syscall.Getrlimit(resource, &limit); err == nil {
			limits = append(limits, job.Rlimit{Resource: resource, Soft: limit.Cur})
		}
	}
	return limits
}
