package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/node/config"
	"skerry/topology"
)

// slurmConfig is the lines of a Slurm configuration, sorted by what they describe.
type slurmConfig struct {
	global         line // This joins all the lines of slurm.conf that are about the whole cluster.
	nodeLines      []line
	partitionLines []line
	nodeSetLines   []line
	gresLines      []line     // These are all the lines of gres.conf.
	topologyLines  []line     // These are all the lines of topology.conf.
	cgroup         line       // This joins all the lines of cgroup.conf.
	dumpLines      []line     // These are all the lines of the output of sacctmgr dump.
	settings       []*setting // These are the settings of all the lines, in the order in which they were read.
}

// converter writes skerry's config file for one Slurm configuration.
//
// Its methods return no errors. They pass each to fail and go on with a zero value, and convert stops after the part
// of the file in which the first one occurred.
type converter struct {
	slurmConfig
	request
	// forModel says that the file is for the sandbox, where no hardware is detected and no address is used.
	forModel bool

	nodes          []*node             // readNodes sets it.
	spelling       topology.Spelling   // readNodes sets it. It gives a node's name the case that its NodeName line has.
	nodesByFeature map[string][]string // readNodes sets it.
	singleMachine  bool                // writeCluster sets it. One machine needs no secret, peers or islands.
	accounts       []*account          // readAccounts sets it. Root is the first, and it is nil without a dump.
	accountRules   accountRules        // readAccounts sets it.
	memory         memoryRules         // writeDefaultMemory sets it.
	offersThreads  bool                // writeNodes sets it, if some node has several CPUs to a core.
	preemptGrace   time.Duration       // writePartitions sets it.

	// notes are the differences that differs has recorded, each once.
	notes   []string
	isNoted map[string]bool

	expandedSize int // This many bytes have been counted towards maxExpandedSize.

	out tomlWriter
	err error
}

// request is what to convert.
type request struct {
	path     string // This is slurm.conf's.
	dumpPath string // This is empty if there is no dump.
	secret   string
	thisHost string // It names a node that slurm.conf calls localhost, unless the controller has a name.
}

// result is a config file's text, and what to say of it on the terminal.
type result struct {
	text    string
	summary string
}

func convert(r request) (result, error) {
	slurm, err := readSlurmConfig(r.path, r.dumpPath)
	if err != nil {
		return result{}, err
	}
	c := &converter{slurmConfig: slurm, request: r, isNoted: map[string]bool{}}
	c.out.comment("Made by `skerry import`. The same file goes on every node, as " + config.DefaultPath +
		", at mode 600.")
	c.nameLocalhost()
	err = c.writeParts(r.path, c.readAccounts, c.writeCluster, c.writeTimes, c.writeDefaultMemory, c.writeFirstJobID,
		c.writeIslands, c.writeNodes, c.checkConfinement, c.checkRequeue, c.writePartitions, c.writeAccounts,
		c.writeLicenses, c.writeScheduling, c.writeSteps, c.writeUnneeded)
	if err != nil {
		return result{}, err
	}

	name := "the file that " + r.path + " gives"
	file, err := config.Parse(name, []byte(c.out.String()))
	if err != nil {
		return result{}, err
	}
	for _, found := range file.Settings.Contradictions() {
		c.differs(found.What + "; " + found.Remedy)
	}
	differences := c.differences()
	text := differencesAsComments(differences) + c.out.String()
	if _, err := config.Parse(name, []byte(text)); err != nil { // The comments may have made it too large.
		return result{}, err
	}
	return result{text: text, summary: summarize(differences)}, nil
}

// writeParts reads the nodes of the slurm.conf at path, and then writes each part in turn until one meets a mistake.
func (c *converter) writeParts(path string, parts ...func()) error {
	c.readNodes()
	if c.err == nil && len(c.nodes) == 0 {
		return fmt.Errorf("%s has no NodeName line; name the cluster's slurm.conf", path)
	}
	for _, writePart := range parts {
		if c.err == nil {
			writePart()
		}
	}
	return c.err
}

// readSlurmConfig reads the slurm.conf at path, the files beside it, and the dump if one is named.
func readSlurmConfig(path, dumpPath string) (slurmConfig, error) {
	p := newParser(path)
	lines, err := p.parseFile(path, 0)
	if err != nil {
		return slurmConfig{}, err
	}
	slurm, err := p.sortLines(lines)
	if err != nil || dumpPath == "" {
		return slurm, err
	}
	slurm.dumpLines, err = p.parseDump(dumpPath)
	slurm.settings = p.settings
	return slurm, err
}

// sortLines sorts the lines of slurm.conf by what they describe, and adds those of the files beside it.
func (p *parser) sortLines(lines []line) (slurm slurmConfig, err error) {
	slurm.gresLines, err = p.parseOptional("gres.conf")
	if err != nil {
		return slurm, err
	}
	slurm.topologyLines, err = p.parseOptional("topology.conf")
	if err != nil {
		return slurm, err
	}
	cgroupLines, err := p.parseOptional("cgroup.conf")
	if err != nil {
		return slurm, err
	}
	slurm.cgroup = slices.Concat(cgroupLines...)
	slurm.settings = p.settings

	for _, l := range lines {
		switch head := l.head(); {
		case head.hasKey("NodeName"):
			slurm.nodeLines = append(slurm.nodeLines, l)
		case head.hasKey("PartitionName"):
			slurm.partitionLines = append(slurm.partitionLines, l)
		case head.hasKey("NodeSet"):
			slurm.nodeSetLines = append(slurm.nodeSetLines, l)
		case head.hasKey("DownNodes", "FrontendName"):
			// Nothing of these lines is carried over, and their settings must not be taken for global ones.
		default:
			slurm.global = append(slurm.global, l...)
			continue
		}
		l.setSubject()
	}
	for _, l := range slices.Concat(slurm.gresLines, slurm.topologyLines) {
		l.setSubject()
	}
	return slurm, nil
}

// fail records a mistake in the input. Only the first is reported, since later ones may follow from it.
func (c *converter) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// number parses a setting as a whole number. It returns zero if the setting is nil or says that there is no limit.
func (c *converter) number(s *setting) int {
	if s == nil {
		return 0
	}
	switch strings.ToLower(s.value) {
	case "infinite", "unlimited", "-1":
		return 0
	}
	const bits = 31 // The result fits an int on any machine.
	number, err := strconv.ParseUint(s.value, 10, bits)
	if err != nil {
		c.fail(s.errorf("%.40q is not a whole number", s.value))
	}
	return int(number)
}

// seconds is like number, for a time in seconds.
func (c *converter) seconds(s *setting) time.Duration {
	return time.Duration(c.number(s)) * time.Second
}

// hosts expands a setting's host list into the short names by which skerry knows nodes. The setting may be nil.
func (c *converter) hosts(s *setting) []string {
	if s == nil {
		return nil
	}
	return c.expandHosts(s.value, s)
}

// expandHosts is like hosts, for a list whose mistakes are reported under the given setting.
func (c *converter) expandHosts(list string, reportedUnder *setting) []string {
	names, err := c.expand(list, reportedUnder)
	if err != nil {
		c.fail(reportedUnder.errorf("%w", err))
	}
	for i := range names {
		names[i] = topology.ShortName(names[i])
		if names[i] == localhost && c.thisHost != "" {
			names[i] = c.thisHost
		}
	}
	return c.spelling.Respell(names)
}

// validName turns the name of a cluster, island, partition or account into one that skerry accepts.
func (c *converter) validName(original string) string {
	name := cleanName(original)
	if name != original {
		c.differs(fmt.Sprintf("%.70q is now %.70q, since a name has only letters, digits, - and _", original, name))
	}
	return name
}

func cleanName(name string) string {
	return strings.Map(func(char rune) rune {
		if config.CheckName(string(char)) != nil {
			return '-'
		}
		return char
	}, name)
}
