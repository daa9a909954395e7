package config

// This file reads the tables whose keys are the admin's own names: resources and gpu_memory in [[nodes]],
// and [licenses].

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

// maxNamedItems bounds each of these tables, and the kinds of counted device in the whole file.
const maxNamedItems = 64

// reservedResources are names that --gres takes in another sense.
var reservedResources = []string{"gpu", "gpumem", "gpuutil", "shard", "mps", "none"}

// namesIn returns the keys of such a table, or none if it has too many.
func namesIn(t *table) []string {
	names := t.keys()
	if len(names) > maxNamedItems {
		t.fail("", "%s has %d entries, over the limit of %d", t.path[len(t.path)-1], len(names), maxNamedItems)
		t.knownKeys = names
		return nil
	}
	return names
}

// readGPUMemory puts longer types later, so that "a100-80gb" wins over "a100".
func readGPUMemory(t *table) []topology.TypeMemory {
	var sizes []topology.TypeMemory
	for _, gpuType := range namesIn(t) {
		if strings.TrimSpace(gpuType) == "" {
			t.fail(gpuType, `gpu_memory needs the type of the cards, as in gpu_memory = { a100 = "80G" }`)
		}
		if memory := readValue(t, gpuType, parseGPUMemory); memory != nil {
			sizes = append(sizes, topology.TypeMemory{Type: gpuType, Memory: *memory})
		}
	}
	slices.SortStableFunc(sizes, func(a, b topology.TypeMemory) int { return cmp.Compare(len(a.Type), len(b.Type)) })
	return sizes
}

// parseGPUMemory refuses a size so small that its unit must have been forgotten.
func parseGPUMemory(text string) (job.Bytes, error) {
	const least = 512 * topology.MiB
	size, err := topology.ParseBytes(text)
	if err == nil && size < least {
		return 0, fmt.Errorf(`%s is too little for a GPU; write the size with its unit, such as "80G"`, size)
	}
	return size, err
}

// readCounts reads a table of names and numbers, in the order of the names. Names match in any case, as in Slurm,
// so they are kept in lower case.
func readCounts(t *table, checkName func(string) error) []topology.Counted {
	var counts []topology.Counted
	for _, key := range namesIn(t) {
		count := t.count(key)
		name := strings.ToLower(key)
		isRepeat := slices.ContainsFunc(counts, func(c topology.Counted) bool { return c.Name == name })
		switch err := checkName(name); {
		case err != nil:
			t.fail(key, "%v", err)
		case isRepeat:
			t.fail(key, "%s is given twice, since names match in any case; keep one", name)
		case count != nil:
			counts = append(counts, topology.Counted{Name: name, Count: int64(*count)})
		}
	}
	slices.SortFunc(counts, byName)
	return counts
}

func byName(a, b topology.Counted) int { return cmp.Compare(a.Name, b.Name) }

func readCounted(t *table) []topology.Counted {
	return readCounts(t, func(name string) error {
		if slices.Contains(reservedResources, name) {
			return fmt.Errorf("%s cannot be a counted resource, since --gres=%[1]s has its own meaning; "+
				"GPUs and their shares are detected, and `gpus` lists others", name)
		}
		return CheckName(name)
	})
}

// readLicenses takes names such as "matlab" and "ansys@server".
func readLicenses(t *table) job.Quantities {
	checkName := func(name string) error {
		isListable := job.Quantities{{Resource: job.License(name)}}.Check(0) == nil
		if !isListable || strings.ContainsAny(name, "|;") { // -L takes these for separators too.
			return fmt.Errorf("%.80q cannot be a licence's name; use up to 64 characters, with no space and "+
				"none of ,:;=/|", name)
		}
		return nil
	}
	var licenses job.Quantities
	for _, c := range readCounts(t, checkName) {
		licenses = append(licenses, job.Quantity{Resource: job.License(c.Name), Amount: c.Count})
	}
	return licenses
}

// overrideCounted lays the counts of a later table over those of the earlier ones. A count of zero removes a kind.
func overrideCounted(earlier, later []topology.Counted) []topology.Counted {
	if len(later) == 0 {
		return earlier
	}
	merged := slices.Concat(later, earlier)
	slices.SortStableFunc(merged, byName)
	merged = slices.CompactFunc(merged, func(a, b topology.Counted) bool { return a.Name == b.Name })
	return slices.DeleteFunc(merged, func(c topology.Counted) bool { return c.Count == 0 })
}

// checkCountedKinds records an error if the tables together name more kinds than one node may have.
func checkCountedKinds(top *table, tables []NodeTable) {
	kinds := map[string]bool{}
	for _, t := range tables {
		for _, c := range t.Counted {
			kinds[c.Name] = true
		}
	}
	if len(kinds) > maxNamedItems {
		top.fail("nodes", "the nodes have %d kinds of resources, over the limit of %d", len(kinds), maxNamedItems)
	}
}
