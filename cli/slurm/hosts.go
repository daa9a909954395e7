package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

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
				hosts = append(append(hosts, names...), slices.Repeat(names[len(names)-1:], times-1)...)
			}
		}
	}
	return hosts, nil
}
