package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// parsePropagate lists the ulimits named. Locked memory is always as high as the node allows.
func parsePropagate(text string) ([]int, error) {
	names := []string{"AS", "CORE", "CPU", "DATA", "FSIZE", "NOFILE", "NPROC", "RSS", "STACK"}
	all := []int{
		unix.RLIMIT_AS, unix.RLIMIT_CORE, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE,
		unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC, unix.RLIMIT_RSS, unix.RLIMIT_STACK,
	}
	resources := []int{}
	for _, name := range splitList(strings.ToUpper(cmp.Or(text, "ALL"))) {
		switch at := slices.Index(names, strings.TrimPrefix(name, "RLIMIT_")); {
		case name == "ALL":
			return all, nil
		case at >= 0:
			resources = append(resources, all[at])
		case name != "NONE" && name != "MEMLOCK":
			return nil, fmt.Errorf("%.40q is not a limit; write ALL, NONE or some of %s", name, strings.Join(names, ","))
		}
	}
	return resources, nil
}

// softLimits reads this process's ulimits as its parent set them.
func softLimits(resources []int) []job.Rlimit {
	// Go raises the limit on open files at start-up, and only an exec brings the old one back, even one that fails.
	var raised syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised) == nil {
		_ = syscall.Exec(os.DevNull, nil, nil)
		defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &raised) }() // It held a moment ago.
	}
	var limits []job.Rlimit
	for _, resource := range resources {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			limits = append(limits, job.Rlimit{Resource: resource, Soft: limit.Cur})
		}
	}
	return limits
}
