package slurm

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// splitList reads a list separated by commas. Like Slurm, it drops quotes that a script left in.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.Trim(item, `"' `)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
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
	digits := strings.ToLower(strings.TrimSpace(text))
	scale := 1
	if rest, found := strings.CutSuffix(digits, "k"); found {
		digits = rest
		scale = 1 << 10
	} else if rest, found := strings.CutSuffix(digits, "m"); found {
		digits = rest
		scale = 1 << 20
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

func parseSeconds(text string) (time.Duration, error) {
	n, err := parseAmount(text)
	return time.Duration(n) * time.Second, err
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
		flags = strings.ToUpper(flags)
		if strings.Trim(flags, "BR") != "" {
			return nil, fmt.Errorf("%.40q is not B or R; write the signal like B:USR1@60", flags)
		}
		text = rest
		w.Batch = strings.Contains(flags, "B")
	}
	name, lead, timed := strings.Cut(text, "@")
	seconds, err := strconv.ParseUint(lead, 10, 16)
	if timed {
		w.Before = time.Duration(seconds) * time.Second
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number of seconds up to 65535", lead)
		}
	}
	w.Signal, err = parseSignal(name)
	return w, err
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
		gpuType = ""
		digits = text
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
			gpuType = rest
			count = 1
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

func asText(text string) (string, error)   { return text, nil }
func asList(text string) ([]string, error) { return splitList(text), nil }

func parseFileName(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return os.DevNull, nil
	}
	return text, nil
}

const topPriority = 1<<32 - 3

func parsePriority(text string) (int64, error) {
	if strings.EqualFold(text, "TOP") {
		return topPriority, nil
	}
	var priority uint32
	if _, err := fmt.Sscanln(text, &priority); err != nil {
		return 0, fmt.Errorf("%.40q is not a priority; write a whole number from 0 up, or TOP", text)
	}
	return int64(priority), nil
}

// parseBound reads a time for which "unlimited" is the same as none.
func parseBound(parse func(string) (time.Duration, error)) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := parse(text)
		return max(0, d), err
	}
}
