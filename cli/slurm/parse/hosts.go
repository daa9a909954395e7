package parse

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/topology"
)

// errNoHosts keeps an empty file from standing for any node, or for every job.
var errNoHosts = errors.New("it names no host; list one on each line")

// IsHostFile reports whether the value of an option such as --nodelist is a path. As in Slurm, a slash makes it one.
func IsHostFile(text string) bool { return strings.Contains(text, "/") }

// Hosts reads a host list such as "n[1-4]" or, if the text holds a slash, the file of that name.
func Hosts(text string) ([]string, error) {
	if IsHostFile(text) {
		return HostFile(text)
	}
	return topology.Expand(text)
}

// ExcludedHosts is Hosts for nodes to stay off, of which a file may well have none.
func ExcludedHosts(text string) ([]string, error) {
	hosts, err := Hosts(text)
	if errors.Is(err, errNoHosts) {
		return nil, nil
	}
	return hosts, err
}

// HostFile reads a host file of Slurm's, Open MPI's or MPICH's. It returns the hosts in order, and repeats each one as
// often as the file gives it tasks.
func HostFile(path string) ([]string, error) {
	text, err := userfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for number, line := range userfile.NumberedLines(text) {
		line, _, _ = strings.Cut(line, "#")
		if list, slots, found := cutSlots(line); found {
			hosts, err = appendMPILine(hosts, list, slots)
		} else {
			hosts, err = appendSlurmLine(hosts, line)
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
func cutSlots(line string) (list, slots string, found bool) {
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

// appendMPILine adds each host of a list once for each of its slots.
func appendMPILine(hosts []string, list, slots string) ([]string, error) {
	names, count, err := parseListAndCount(list, slots)
	if err != nil {
		return nil, err
	}
	if err := checkHostCount(len(hosts) + len(names)*count); err != nil {
		return nil, err
	}
	for _, name := range names {
		hosts = append(hosts, slices.Repeat([]string{name}, count)...)
	}
	return hosts, nil
}

// appendSlurmLine adds a line of host lists, any of which may end in "*COUNT" to repeat its last name.
func appendSlurmLine(hosts []string, line string) ([]string, error) {
	if strings.ContainsAny(line, "=:") {
		return nil, fmt.Errorf("cannot read %.40q; write HOST, HOST*2, HOST:2 or HOST slots=2", strings.TrimSpace(line))
	}
	for line != "" {
		list, afterStar, hasStar := strings.Cut(line, "*")
		line = strings.TrimLeft(afterStar, "0123456789")
		digits := "1"
		if hasStar {
			digits = strings.TrimSuffix(afterStar, line)
		}
		names, count, err := parseListAndCount(list, digits)
		if err != nil {
			return nil, err
		}
		repeats := count - 1
		if err := checkHostCount(len(hosts) + len(names) + repeats); err != nil {
			return nil, err
		}
		if len(names) > 0 {
			lastName := names[len(names)-1]
			hosts = append(hosts, names...)
			hosts = append(hosts, slices.Repeat([]string{lastName}, repeats)...)
		}
	}
	return hosts, nil
}

func parseListAndCount(list, digits string) (names []string, count int, err error) {
	names, err = topology.Expand(list)
	if err != nil {
		return nil, 0, err
	}
	count, err = Count(digits)
	return names, count, err
}

// checkHostCount keeps a short file from filling memory with repeats.
func checkHostCount(count int) error {
	if count > job.MaxTasks {
		return fmt.Errorf("the file names over %d hosts", job.MaxTasks)
	}
	return nil
}
