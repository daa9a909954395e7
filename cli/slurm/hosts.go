package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

// errNoHosts keeps an empty file from standing for any node, or for every job.
var errNoHosts = errors.New("it names no host; list one on each line")

// parseHosts reads a host list or, if it holds a slash, the file of that name.
func parseHosts(text string) ([]string, error) {
	if namesFile(text) {
		return readHostFile(text)
	}
	return topology.Expand(text)
}

func namesFile(hosts string) bool { return strings.Contains(hosts, "/") }

// setHosts is parseHosts for the nodes that an order asks for.
func (o *order) setHosts(text string) (err error) {
	if namesFile(text) {
		return o.readHosts(text)
	}
	o.hostFile = ""
	o.hosts, err = topology.Expand(text)
	return err
}

func (o *order) readHosts(path string) (err error) {
	o.hostFile = path
	o.hosts, err = readHostFile(path)
	return err
}

// parseExcluded is parseHosts for nodes to stay off, of which a file may well have none.
func parseExcluded(text string) ([]string, error) {
	hosts, err := parseHosts(text)
	if errors.Is(err, errNoHosts) {
		return nil, nil
	}
	return hosts, err
}

// readHostFile reads a file of Slurm's, Open MPI's or MPICH's.
func readHostFile(path string) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for number, line := range numberedLines(text) {
		line, _, _ = strings.Cut(line, "#")
		if list, count, found := cutSlots(line); found {
			hosts, err = appendEach(hosts, list, count)
		} else {
			hosts, err = appendLists(hosts, line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s: %w", path, errNoHosts)
	}
	return hosts, nil
}

// cutSlots reads the lines of MPI launchers: "n1 slots=2", perhaps with a max_slots that only they need, and "n1:2".
func cutSlots(line string) (list, count string, found bool) {
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool {
		return strings.HasPrefix(word, "max_slots=") || strings.HasPrefix(word, "max-slots=")
	})
	if len(words) == 2 && strings.HasPrefix(words[1], "slots=") {
		return words[0], strings.TrimPrefix(words[1], "slots="), true
	}
	if len(words) == 1 && strings.Count(words[0], ":") == 1 {
		return strings.Cut(words[0], ":")
	}
	return "", "", false
}

var errTooManyHosts = fmt.Errorf("the file names over %d hosts", job.MaxTasks)

// appendEach adds each host of a list count times.
func appendEach(hosts []string, list, count string) ([]string, error) {
	names, times, err := parseRepeated(list, count)
	if err != nil {
		return nil, err
	}
	if len(hosts)+len(names)*times > job.MaxTasks {
		return nil, errTooManyHosts
	}
	for _, name := range names {
		hosts = append(hosts, slices.Repeat([]string{name}, times)...)
	}
	return hosts, nil
}

// appendLists adds a line of Slurm's: host lists, any of which may end in "*COUNT" to repeat its last name.
func appendLists(hosts []string, line string) ([]string, error) {
	if strings.ContainsAny(line, "=:") {
		return nil, fmt.Errorf("cannot read %.40q; write HOST, HOST*2, HOST:2 or HOST slots=2", strings.TrimSpace(line))
	}
	for line != "" {
		list, rest, repeated := strings.Cut(line, "*")
		line = strings.TrimLeft(rest, "0123456789")
		count := "1"
		if repeated {
			count = strings.TrimSuffix(rest, line)
		}
		names, times, err := parseRepeated(list, count)
		if err != nil {
			return nil, err
		}
		if len(hosts)+len(names)+times-1 > job.MaxTasks {
			return nil, errTooManyHosts
		}
		if len(names) > 0 {
			hosts = append(hosts, names...)
			hosts = append(hosts, slices.Repeat(names[len(names)-1:], times-1)...)
		}
	}
	return hosts, nil
}

func parseRepeated(list, count string) (names []string, times int, err error) {
	names, err = topology.Expand(list)
	if err != nil {
		return nil, 0, err
	}
	times, err = parseCount(count)
	return names, times, err
}
