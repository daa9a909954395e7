package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/topology"
)

type node struct {
	name, address string
	features      []string
	line          line
}

func (s *site) readNodes() {
	var all []string
	seen := map[string]bool{}
	for _, l := range withDefaults(s.nodeLines) {
		names := s.hosts(l[0], l[0].value)
		addresses := []string(nil)
		hostNames := l.take("NodeHostname")
		if len(names) == 0 {
			s.fail(l[0].fault("it names no node"))
		}
		if len(s.nodes)+len(names) > topology.MaxHosts {
			s.fail(l[0].fault("there are over %d nodes", topology.MaxHosts))
			return
		}
		if hostNames != nil && !slices.Equal(s.hosts(hostNames, hostNames.value), names) {
			hostNames.drop("a node takes its host's name; to keep the NodeName, start it with `skerry serve --name`")
		}
		if from := cmp.Or(l.take("NodeAddr"), hostNames, l[0]); from != nil {
			addresses, _ = topology.Expand(from.value) // They serve only to knock at, and a name will do for that.
		}
		features := strings.FieldsFunc(l.text("Feature", "Features"), func(r rune) bool { return r == ',' || r == ' ' })
		for i, name := range names {
			if seen[strings.ToLower(name)] {
				s.fail(l[0].fault("%s is defined twice; keep one line for it", name))
			}
			n := &node{name: name, address: name, features: features, line: l}
			if len(addresses) == len(names) {
				n.address = addresses[i]
			}
			seen[strings.ToLower(name)] = true
			s.nodes = append(s.nodes, n)
			all = append(all, name)
		}
	}
	s.spelling = topology.NewSpelling(all)
}

func (s *site) writeNodes() {
	if keys := s.hookKeys(); keys != "" {
		s.header("[[nodes]]")
		s.out.WriteString(keys)
	}
	devices := s.readDevices()
	var tables []string
	members := map[string][]string{}
	for _, n := range s.nodes {
		keys := s.sizeKeys(n.line) + entry("gpus", s.gpus(n, devices)) + entry("features", n.features)
		if members[keys] == nil && keys != "" {
			tables = append(tables, keys)
		}
		members[keys] = append(members[keys], n.name)
	}
	for _, keys := range tables {
		s.header("[[nodes]]")
		if !s.alone {
			s.write("names", topology.Compress(members[keys]))
		}
		s.out.WriteString(keys)
	}
	names, _ := s.controllers()
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.name == name })
	})
	if len(names) > 0 {
		s.header("[[nodes]]")
		s.comment("These run no jobs. Add your login nodes: a machine that no table names offers all that it has.")
		s.write("names", topology.Compress(names))
		s.out.WriteString("cpus = 0\n")
	}
}

// hookKeys are the settings that Slurm has once and skerry for each node.
func (s *site) hookKeys() (keys string) {
	for _, pair := range [][2]string{{"Prolog", "prolog"}, {"Epilog", "epilog"}, {"HealthCheckProgram", "health_command"}, {"TmpFS", "scratch"}} {
		switch from := s.global.take(pair[0]); {
		case from == nil || from.value == "":
		case strings.ContainsAny(from.value, "*?[") || from.value[0] != '/':
			from.drop("give " + pair[1] + " under [[nodes]] one absolute path")
		default:
			keys += entry(pair[1], from.value)
		}
	}
	return keys + entry("health_interval", s.seconds("HealthCheckInterval"))
}

// sizeKeys leaves out what the line does not say, which is then detected.
func (s *site) sizeKeys(l line) string {
	count := func(keys ...string) int { return s.number(l.take(keys...)) }
	sockets := cmp.Or(max(1, count("Boards"))*count("SocketsPerBoard"), count("Sockets"))
	perSocket := count("CoresPerSocket")
	threads := count("ThreadsPerCore")
	cpus := count("CPUs", "Procs")
	cores := max(1, sockets) * max(1, perSocket)
	smt := ""
	if cpus == 0 && sockets+perSocket+threads > 0 {
		cpus = cores * max(1, threads)
	}
	if threads > 1 && cpus == cores && sockets+perSocket > 0 {
		smt = "cores"
		threads = 1
	}
	if kept := count("CoreSpecCount") * max(1, threads); cpus > kept {
		cpus -= kept
	}
	memory := ""
	if size := count("RealMemory") - count("MemSpecLimit"); size > 1 { // Slurm's default is 1.
		memory = fmt.Sprintf("%dM", size)
	}
	if state := l.take("State"); state != nil && !slices.Contains([]string{"UNKNOWN", "IDLE", "FUTURE"}, strings.ToUpper(state.value)) {
		state.drop("a node takes work once it joins; take it out with scontrol update State=DRAIN")
	}
	return entry("cpus", cpus) + entry("smt", smt) + entry("memory", memory)
}
