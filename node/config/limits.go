package config

// This file reads a table of limits, wherever in the file it stands.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"skerry/sched"
	"skerry/topology"
)

func readLimits(t *table) sched.Limits {
	limits := sched.Limits{
		NodesPerJob: readLimit(t, "nodes_per_job", parseCount),
		RunningJobs: readLimit(t, "running_jobs", parseCount),
		QueuedJobs:  readLimit(t, "queued_jobs", parseCount),
		CPUs:        readLimit(t, "cpus", parseCount),
		Memory:      readLimit(t, "memory", topology.ParseBytes),
	}
	limits.GPUs, limits.GPUsOfType = readGPULimits(t)
	return limits
}

func readLimit[T ~int | ~int64](t *table, key string, parse func(string) (T, error)) *T {
	return readValue(t, key, func(text string) (T, error) { return parseLimit(text, parse) })
}

// parseLimit also takes the word "unlimited", which lifts the limit that a more general table has set.
func parseLimit[T ~int | ~int64](text string, parse func(string) (T, error)) (T, error) {
	if strings.EqualFold(text, "unlimited") {
		return sched.NoLimit, nil
	}
	return parse(text)
}

// readGPULimits reads the key gpus. Each of its items is "[TYPE:]COUNT", as --gpus takes it, and they come as one
// value, as a list, or as a table of types.
func readGPULimits(t *table) (all *int, ofType []topology.Counted) {
	value, found := t.get("gpus")
	if !found {
		return nil, nil
	}
	counts, err := parseGPULimits(gpuLimitItems(value))
	if err != nil {
		t.fail("gpus", `gpus: %v; write a count, "TYPE:COUNT", or a list such as [8, "a100:2"]`, err)
		return nil, nil
	}
	for _, gpuType := range slices.Sorted(maps.Keys(counts)) {
		if gpuType == "" {
			all = new(counts[gpuType])
		} else {
			ofType = append(ofType, topology.Counted{Name: gpuType, Count: int64(counts[gpuType])})
		}
	}
	return all, ofType
}

func gpuLimitItems(value any) (items []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, gpuType := range slices.Sorted(maps.Keys(value)) {
			items = append(items, fmt.Sprint(gpuType, ":", value[gpuType]))
		}
	case []any:
		for _, item := range value {
			items = append(items, fmt.Sprint(item))
		}
	default:
		items = strings.Split(fmt.Sprint(value), ",")
	}
	return items
}

// parseGPULimits returns the counts by their types. That of all GPUs is under the empty type.
func parseGPULimits(items []string) (map[string]int, error) {
	if len(items) == 0 {
		return nil, errors.New("it is empty")
	}
	counts := map[string]int{}
	for _, item := range items {
		gpuType, number, hasType := strings.Cut(strings.ToLower(item), ":")
		gpuType = strings.TrimSpace(gpuType)
		if !hasType {
			number = gpuType
			gpuType = ""
		} else if err := CheckName(strings.ReplaceAll(gpuType, " ", "_")); err != nil {
			return nil, fmt.Errorf("%.40q is not a type of GPU", gpuType)
		}
		if _, isRepeat := counts[gpuType]; isRepeat {
			return nil, fmt.Errorf("%.40q limits what an earlier item has limited", item)
		}
		var err error
		counts[gpuType], err = parseLimit(strings.TrimSpace(number), parseCount)
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// checkLimitedGPUTypes records an error if the limits together name so many types that a pass would be slow.
func checkLimitedGPUTypes(top *table, policy *sched.Policy) {
	if types := policy.LimitedGPUTypes(); len(types) > maxNamedItems {
		top.fail("limits", "the limits name %d types of GPU, over the limit of %d", len(types), maxNamedItems)
	}
}

// readLimitsByName reads the tables within users or groups of a table of limits. It returns nil if there are none.
func readLimitsByName(parent *table) map[string]sched.Limits {
	names := parent.keys()
	if len(names) == 0 {
		return nil
	}
	limits := map[string]sched.Limits{}
	for _, name := range names {
		limits[name] = readLimits(parent.subtable(name))
	}
	return limits
}
