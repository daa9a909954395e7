package importer

// This file carries over the things that are only counted: generic resources other than GPUs, and licences.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/config"
)

// counts has the amount of each thing by its name, in lower case.
type counts map[string]int

// inline writes the counts as a TOML table on one line.
func (c counts) inline() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, fmt.Sprintf("%s = %d", name, c[name]))
	}
	return "{ " + strings.Join(pairs, ", ") + " }"
}

// whyNotCounted says why a generic resource cannot be a key of resources. It is empty if it can.
func whyNotCounted(name string) string {
	switch strings.ToLower(name) {
	case "shard", "mps", "gpumem", "gpuutil":
		return "GPUs are shared by memory with no set-up, as in --gpu-mem=8G"
	case "none":
		return "--gres=none has its own meaning"
	}
	if config.CheckName(name) != nil {
		return "a resource's name has only letters, digits, - and _"
	}
	return ""
}

// countedResources returns what a Gres declares beside GPUs. Its items are NAME[:TYPE][:no_consume][:COUNT].
func countedResources(gres *setting) counts {
	if gres == nil {
		return nil
	}
	resources := counts{}
	for item := range strings.SplitSeq(strings.ToLower(gres.value), ",") {
		item, _, _ = strings.Cut(item, "(")
		fields := strings.Split(item, ":")
		name := fields[0]
		count, hasCount := parseCount(fields[len(fields)-1])
		switch {
		case name == "gpu" || name == "":
		case whyNotCounted(name) != "":
			gres.markDropped(fmt.Sprintf("%.40s is left out: %s", job.Printable(name), whyNotCounted(name)))
		case len(fields) == 1:
			resources[name]++
		case !hasCount || slices.Contains(fields, "no_consume"):
			gres.markDropped(name + " is left out: a resource has a plain count, and jobs use it up")
		default:
			resources[name] += count
			if len(fields) > 2 {
				gres.markDropped(name + " is carried over without its types")
			}
		}
	}
	return resources
}

func parseCount(text string) (count int, ok bool) {
	const bits = 30 // The config file takes no larger count.
	number, err := strconv.ParseUint(text, 10, bits)
	return int(number), err == nil
}

// writeLicenses carries over Licenses, whose items are NAME[:COUNT].
func (c *converter) writeLicenses() {
	list := c.global.use("Licenses")
	if list == nil {
		return
	}
	licenses := counts{}
	for _, item := range splitFeatures(strings.ReplaceAll(strings.ToLower(list.value), ";", ",")) {
		name, number, hasNumber := strings.Cut(item, ":")
		if !hasNumber {
			number = "1"
		}
		count, isCount := parseCount(number)
		if !isCount || (job.Quantities{{Resource: job.License(name)}}).Check(0) != nil {
			list.markDropped("only the items of the form NAME or NAME:COUNT are carried over")
			continue
		}
		licenses[name] += count
	}
	var keys tomlWriter
	for _, name := range slices.Sorted(maps.Keys(licenses)) {
		keys.set(strconv.Quote(name), licenses[name]) // A name may have an @ or a dot.
	}
	c.out.table("[licenses]", keys.String())
}
