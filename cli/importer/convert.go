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
	settings       []*setting // These are the settings of all the lines, in the order in which they were read.
}

// converter writes skerry's config file for one Slurm configuration.
//
// Its methods return no errors. They pass each to fail and go on with a zero value, and convert stops after the part
// of the file in which the first one occurred.
type converter struct {
	slurmConfig
	secret string
	// forModel says that the file is for the sandbox, where no hardware is detected and no address is used.
	forModel bool

	nodes          []*node             // readNodes sets it.
	spelling       topology.Spelling   // readNodes sets it. It gives a node's name the case that its NodeName line has.
	nodesByFeature map[string][]string // readNodes sets it.
	singleMachine  bool                // writeCluster sets it. One machine needs no secret, peers or lists of nodes.

	expandedSize int // This many bytes have been counted towards maxExpandedSize.

	out tomlWriter
	err error
}

// convert returns the config file's text for the slurm.conf at path, and how many settings that matter it leaves out.
func convert(path, secret string) (text string, lost int, err error) {
	slurm, err := readSlurmConfig(path)
	if err != nil {
		return "", 0, err
	}
	c := &converter{slurmConfig: slurm, secret: secret}
	c.out.comment("Made by `skerry import`. The same file goes on every node, as " + config.DefaultPath +
		", at mode 600.")
	err = c.writeParts(path, c.writeCluster, c.writeTimes, c.writeIslands, c.writeNodes, c.writePartitions,
		c.writeLicenses, c.writeScheduling, c.writeSteps)
	if err != nil {
		return "", 0, err
	}
	lost = c.writeUnused()

	text = c.out.String()
	_, err = config.Parse("the file that "+path+" gives", []byte(text))
	return text, lost, err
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

// readSlurmConfig reads the slurm.conf at path, and the gres.conf and topology.conf beside it.
func readSlurmConfig(path string) (slurmConfig, error) {
	p := newParser(path)
	lines, err := p.parseFile(path, 0)
	if err != nil {
		return slurmConfig{}, err
	}
	return p.sortLines(lines)
}

// sortLines sorts the lines of slurm.conf by what they describe, and adds those of gres.conf and topology.conf.
func (p *parser) sortLines(lines []line) (slurm slurmConfig, err error) {
	slurm.gresLines, err = p.parseOptional("gres.conf")
	if err != nil {
		return slurm, err
	}
	slurm.topologyLines, err = p.parseOptional("topology.conf")
	if err != nil {
		return slurm, err
	}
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
	}
	return c.spelling.Respell(names)
}

// validName turns the name of a cluster, island or partition into one that skerry accepts.
// If that changes it, validName writes a comment, so call it just before writing the name.
func (c *converter) validName(original string) string {
	name := strings.Map(func(char rune) rune {
		if config.CheckName(string(char)) != nil {
			return '-'
		}
		return char
	}, original)
	if name != original {
		c.out.comment(fmt.Sprintf("This was %q, but a name has only letters, digits, - and _.", original))
	}
	return name
}
