package importer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/topology"
)

// site is a Slurm configuration, sorted by what its lines describe.
type site struct {
	global                      line
	nodeLines, partitions, sets []line
	gres, switches              []line

	nodes    []*node
	spelling topology.Spelling // Of the nodes, once they have been read.
	alone    bool              // One machine, which needs neither peers nor names.
	out      strings.Builder
	fault    error // The first.
}

// convert returns the config file's text, and how many settings that mean something it leaves out.
func convert(path, secret string) (text string, losses int, err error) {
	src := &source{dir: filepath.Dir(path)}
	s, err := readSite(src, path)
	if err != nil {
		return "", 0, err
	}
	s.readNodes()
	if s.fault == nil && len(s.nodes) == 0 {
		return "", 0, fmt.Errorf("%s has no NodeName line; name the cluster's slurm.conf", path)
	}
	s.comment("Made by `skerry import`. The same file goes on every node, as " + config.DefaultPath + ", at mode 600.")
	for _, write := range []func(){func() { s.writeTop(secret) }, s.writeIslands, s.writeNodes, s.writePartitions, s.writePolicy} {
		if s.fault == nil {
			write()
		}
	}
	if s.fault != nil {
		return "", 0, s.fault
	}
	losses = s.writeLeftovers(src.settings)
	_, err = config.Parse("the file that "+path+" gives", []byte(s.out.String()))
	return s.out.String(), losses, err
}

func readSite(src *source, path string) (*site, error) {
	s := &site{}
	lines, err := src.read(path, 0)
	if err == nil {
		s.gres, err = src.readBeside("gres.conf")
	}
	if err == nil {
		s.switches, err = src.readBeside("topology.conf")
	}
	for _, l := range lines {
		switch head := l[0]; {
		case head.is("NodeName"):
			s.nodeLines = append(s.nodeLines, l)
		case head.is("PartitionName"):
			s.partitions = append(s.partitions, l)
		case head.is("NodeSet"):
			s.sets = append(s.sets, l)
		case !head.is("DownNodes", "FrontendName"):
			s.global = append(s.global, l...)
			continue
		}
		l.own()
	}
	for _, l := range slices.Concat(s.gres, s.switches) {
		l.own()
	}
	return s, err
}

func (l line) own() {
	for _, s := range l[1:] {
		s.owner = l[0].key + "=" + l[0].value
	}
}

// withDefaults puts before each line what the DEFAULT lines above it say, and leaves those out.
func withDefaults(lines []line) (full []line) {
	var defaults line
	for _, l := range lines {
		l[0].taken = true
		if strings.EqualFold(l[0].value, "DEFAULT") {
			defaults = slices.DeleteFunc(defaults, func(old *setting) bool {
				old.taken = slices.ContainsFunc(l, func(s *setting) bool { return s.is(old.key) })
				return old.taken
			})
			defaults = append(defaults, l[1:]...)
		} else {
			full = append(full, slices.Concat(l[:1], defaults, l[1:]))
		}
	}
	return full
}

func (s *site) fail(err error) { s.fault = cmp.Or(s.fault, err) }

// number is zero for a setting that is absent or unlimited.
func (s *site) number(from *setting) int {
	if from == nil || slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(from.value)) {
		return 0
	}
	n, err := strconv.ParseUint(from.value, 10, 31)
	if err != nil {
		s.fail(from.fault("%.40q is not a whole number", from.value))
	}
	return int(n)
}

// hosts are short names, as skerry knows nodes.
func (s *site) hosts(from *setting, list string) []string {
	names, err := topology.Expand(list)
	if err != nil {
		s.fail(from.fault("%w", err))
	}
	for i := range names {
		names[i] = topology.ShortName(names[i])
	}
	return s.spelling.Respell(names)
}

// name makes what skerry takes as a name, and says so if that differs.
func (s *site) name(text string) string {
	name := strings.Map(func(r rune) rune {
		if config.CheckName(string(r)) != nil {
			return '-'
		}
		return r
	}, text)
	if name != text {
		s.comment(fmt.Sprintf("This was %q, but a name has only letters, digits, - and _.", text))
	}
	return name
}

func (s *site) comment(text string) { fmt.Fprintf(&s.out, "# %s\n", job.Printable(text)) }

func (s *site) header(name string) { fmt.Fprintf(&s.out, "\n%s\n", name) }

func (s *site) write(key string, value any) { s.out.WriteString(entry(key, value)) }

// entry is a line of TOML, or nothing for an empty value.
func entry(key string, value any) string {
	text := fmt.Sprint(value)
	switch v := value.(type) {
	case string:
		text = strconv.Quote(v)
	case time.Duration:
		text = strconv.Quote(strconv.Itoa(int(v.Seconds())) + "s")
	case []string:
		quoted := make([]string, len(v))
		for i := range v {
			quoted[i] = strconv.Quote(v[i])
		}
		text = "[" + strings.Join(quoted, ", ") + "]"
	}
	if slices.Contains([]string{`""`, `"0s"`, "0", "false", "[]"}, text) {
		return ""
	}
	return key + " = " + text + "\n"
}

func (s *site) seconds(key string) time.Duration {
	return time.Duration(s.number(s.global.take(key))) * time.Second
}

// controllers are the machines that ran slurmctld, and the addresses at which they are reached.
func (s *site) controllers() (names, addresses []string) {
	add := func(name, address string) {
		if name != "" && name != "localhost" {
			names = append(names, topology.ShortName(name))
			addresses = append(addresses, cmp.Or(address, name))
		}
	}
	s.global.take("SlurmctldHost")
	for _, host := range s.global {
		if host.is("SlurmctldHost") {
			name, address, _ := strings.Cut(strings.TrimSuffix(host.value, ")"), "(")
			add(name, address)
		}
	}
	add(s.global.text("ControlMachine"), s.global.text("ControlAddr"))
	add(s.global.text("BackupController"), s.global.text("BackupAddr"))
	return s.spelling.Respell(names), addresses
}

// founders is how many peers are listed. All of them must be up for the cluster's first start.
const founders = 3

func (s *site) writeTop(secret string) {
	s.write("cluster", s.name(s.global.text("ClusterName")))
	names, peers := s.controllers()
	for _, n := range s.nodes {
		if len(peers) < founders && !slices.Contains(names, n.name) {
			peers = append(peers, n.address)
		}
	}
	s.alone = len(peers) == 1
	if !s.alone {
		s.write("secret", secret)
		s.comment("Where a node knocks. The cluster is founded once all of these run skerry; after that, any one will do.")
		s.write("peers", peers[:min(len(peers), founders)])
	}
	s.write("kill_wait", s.seconds("KillWait"))
	s.write("keep_ended", s.seconds("MinJobAge"))
	if timeout := s.seconds("SlurmdTimeout"); timeout > 0 {
		s.write("node_timeout", max(timeout, 10*time.Second))
	}
}

func (s *site) writePolicy() {
	order := ""
	scheduler := s.global.text("SchedulerType")
	priority := s.global.take("PriorityType")
	switch {
	case strings.HasSuffix(scheduler, "builtin"):
		order = "fcfs"
	case priority != nil && strings.HasSuffix(priority.value, "basic"):
		order = "easy"
	}
	if keys := entry("order", order) + entry("cpus_per_gpu", s.number(s.global.take("DefCpuPerGPU"))); keys != "" {
		s.header("[scheduling]")
		s.out.WriteString(keys)
	}
	if flags := s.global.take("PrologFlags"); flags != nil && strings.Contains(strings.ToLower(flags.value), "contain") {
		s.header("[steps]")
		s.write("always_extern", true)
		if strings.Contains(flags.value, ",") {
			flags.drop("only Contain is carried over")
		}
	} else if flags != nil {
		flags.drop("a prolog runs on each node before the job starts there")
	}
}
