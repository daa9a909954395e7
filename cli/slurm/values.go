package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// splitList reads a list separated by commas. Like Slurm, it drops quotes that a script left in.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.Trim(item, `"' `); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// listOption makes an option whose lists add up.
func listOption[T any](spec, help string, field func(*T) *[]string) option.Option[T] {
	return appendOption(spec, help, func(text string) ([]string, error) { return splitList(text), nil }, field)
}

func appendOption[T, V any](spec, help string, parse func(string) ([]V, error), field func(*T) *[]V) option.Option[T] {
	return option.New(spec, help, func(to *T, text string) error {
		items, err := parse(text)
		*field(to) = append(*field(to), items...)
		return err
	})
}

// addUsers takes names and numeric ids.
func addUsers(filter *api.JobFilter, text string) error {
	for _, name := range splitList(text) {
		if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
			filter.UIDs = append(filter.UIDs, uint32(uid))
		}
		filter.Users = append(filter.Users, name)
	}
	return nil
}

// parseAmount reads a whole number from zero up, which may end in K or M.
func parseAmount(text string) (int, error) {
	digits, scale := strings.ToLower(strings.TrimSpace(text)), 1
	if rest, found := strings.CutSuffix(digits, "k"); found {
		digits, scale = rest, 1<<10
	} else if rest, found := strings.CutSuffix(digits, "m"); found {
		digits, scale = rest, 1<<20
	}
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || int(n)*scale >= 1<<31 {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to 2147483647", text)
	}
	return int(n) * scale, nil
}

func parseCount(text string) (int, error) {
	n, err := parseAmount(text)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.40q is not a count; write a whole number from 1 up", text)
	}
	return n, nil
}

// parseSpan reads "N" or "MIN-MAX".
func parseSpan(text string) (least, most int, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	least, errFrom := parseCount(from)
	most, errTo := parseCount(to)
	if errFrom != nil || errTo != nil || most < least {
		return 0, 0, fmt.Errorf("%.40q is not a count or a rising range; write one like 2 or 2-4", text)
	}
	return least, most, nil
}

func parseInteger(text string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return int(n), nil
}

// parseYes takes a missing value for yes.
func parseYes(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "", "1", "y", "yes", "true", "on":
		return true, nil
	case "0", "n", "no", "false", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither yes nor no", text)
}

// parseLimit reads a time limit, which Slurm counts in whole minutes.
func parseLimit(text string) (time.Duration, error) {
	d, err := job.ParseDuration(text)
	if d > 0 {
		d = (d + time.Minute - 1).Truncate(time.Minute)
	}
	return d, err
}

// parseMemory reads a size, which Slurm counts in whole MiB.
func parseMemory(text string) (job.Bytes, error) {
	size, err := topology.ParseBytes(text)
	return job.Bytes(size.MiB()) * topology.MiB, err
}

func parseSignal(text string) (int, error) {
	const lastSignal = 64
	n, err := strconv.Atoi(text)
	if err != nil {
		n = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	}
	if n < 1 || n > lastSignal {
		return 0, fmt.Errorf("%.40q is not a signal; write a name such as USR1, or its number", text)
	}
	return n, nil
}

// parseWarning reads the value of --signal: "[B:]SIGNAL[@SECONDS]".
func parseWarning(text string) (*job.Warning, error) {
	w := &job.Warning{Before: time.Minute}
	if flags, rest, found := strings.Cut(text, ":"); found {
		if flags = strings.ToUpper(flags); strings.Trim(flags, "BR") != "" {
			return nil, fmt.Errorf("%.40q is not B or R; write the signal like B:USR1@60", flags)
		}
		text, w.Batch = rest, strings.Contains(flags, "B")
	}
	name, lead, timed := strings.Cut(text, "@")
	seconds, err := strconv.ParseUint(lead, 10, 16)
	if timed {
		if w.Before = time.Duration(seconds) * time.Second; err != nil {
			return nil, fmt.Errorf("%.40q is not a number of seconds up to 65535", lead)
		}
	}
	w.Signal, err = parseSignal(name)
	return w, err
}

// parseHosts reads a host list or, if it holds a slash, the file of that name.
func parseHosts(text string) ([]string, error) {
	if strings.Contains(text, "/") {
		return readHostFile(text)
	}
	return topology.Expand(text)
}

// readHostFile reads host lists, any of which may end in "*COUNT" to repeat it.
func readHostFile(path string) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for number, line := range numberedLines(text) {
		line, _, _ = strings.Cut(line, "#")
		for line != "" {
			list, rest, repeated := strings.Cut(line, "*")
			count := "1"
			if line = strings.TrimLeft(rest, "0123456789"); repeated {
				count = rest[:len(rest)-len(line)]
			}
			names, errNames := topology.Expand(list)
			times, errCount := parseCount(count)
			if err := cmp.Or(errNames, errCount); err != nil {
				return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
			}
			if len(hosts)+len(names)+times-1 > job.MaxTasks {
				return nil, fmt.Errorf("%s names over %d hosts", path, job.MaxTasks)
			}
			if len(names) > 0 {
				hosts = slices.Concat(hosts, names, slices.Repeat(names[len(names)-1:], times-1))
			}
		}
	}
	return hosts, nil
}

// distinct drops repeats and keeps the order.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	})
}

const mailEvents = "BEGIN, END, FAIL, REQUEUE, INVALID_DEPEND, TIME_LIMIT, TIME_LIMIT_50, TIME_LIMIT_80, TIME_LIMIT_90, ARRAY_TASKS, ALL or NONE"

func parseMailTypes(text string) ([]string, error) {
	var types []string
	for _, kind := range splitList(strings.ToUpper(text)) {
		switch kind {
		case "NONE":
		case "ALL":
			types = append(types, "BEGIN", "END", "FAIL", "REQUEUE")
		case "BEGIN", "END", "FAIL", "REQUEUE", "INVALID_DEPEND", "TIME_LIMIT", "TIME_LIMIT_50", "TIME_LIMIT_80", "TIME_LIMIT_90", "ARRAY_TASKS":
			types = append(types, kind)
		case "STAGE_OUT": // There are no burst buffers, so it never happens.
		default:
			return nil, fmt.Errorf("%.40q is not an event; write %s", kind, mailEvents)
		}
	}
	return distinct(types), nil
}

// parseGPUs reads "[TYPE:]COUNT".
func parseGPUs(text string) (gpuType string, count int, err error) {
	if strings.Contains(text, ",") {
		return "", 0, fmt.Errorf("a job takes GPUs of one type, not %.40q", text)
	}
	gpuType, digits, typed := strings.Cut(text, ":")
	if !typed {
		gpuType, digits = "", text
	}
	count, err = parseAmount(digits)
	return gpuType, count, err
}

// parseGres reads "gpu[:TYPE][:COUNT]", also in the spellings "gres/gpu:2" and "gres/gpu=2".
func parseGres(text string) (gpuType string, count int, err error) {
	if text == "" || strings.EqualFold(text, "none") {
		return "", 0, nil
	}
	for i, item := range splitList(text) {
		item = strings.TrimPrefix(strings.TrimPrefix(strings.ReplaceAll(item, "=", ":"), "gres/"), "gres:")
		name, rest, _ := strings.Cut(item, ":")
		switch _, errCount := parseAmount(rest); {
		case !strings.EqualFold(name, "gpu"):
			return "", 0, fmt.Errorf("Invalid generic resource (gres) specification: the only resource is gpu, not %.40q", name)
		case i > 0:
			return "", 0, fmt.Errorf("a job takes GPUs of one type, not %.40q", text)
		case errCount != nil && !strings.Contains(rest, ":"):
			gpuType, count = rest, 1
		default:
			gpuType, count, err = parseGPUs(rest)
		}
	}
	return gpuType, count, err
}

// parseLayout reads --distribution. The parts after the first order CPUs within a node, which skerry does itself.
func parseLayout(text string) (job.Layout, error) {
	first, _, _ := strings.Cut(strings.ToLower(text), ":")
	first, _, _ = strings.Cut(first, ",")
	kind, size, sized := strings.Cut(first, "=")
	switch layout := (job.Layout{Kind: job.LayoutKind(kind)}); {
	case sized && layout.Kind == job.Plane:
		var err error
		layout.Plane, err = parseCount(size)
		return layout, err
	case sized:
	case kind == "*" || kind == "pack" || kind == "nopack" || kind == "unknown":
		return job.Layout{}, nil
	case slices.Contains([]job.LayoutKind{job.Block, job.Cyclic, job.Plane, job.Arbitrary}, layout.Kind):
		return layout, nil
	}
	return job.Layout{}, fmt.Errorf("%.40q is not a distribution; write block, cyclic, plane=SIZE or arbitrary", text)
}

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
