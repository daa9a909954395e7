package importer

// This file converts a slurm.conf for the sandbox, which models a cluster and runs on none of its machines.

import (
	"fmt"
	"strings"

	"skerry/job"
)

// Model is what a slurm.conf says about the shape of its cluster.
type Model struct {
	// Text is a config file in which nothing is left to detection that Slurm's files state. It has no secret, peers,
	// paths or hooks, and it names every node in a [[nodes]] table.
	Text string
	// LeftOut lists, once each, the keys of Slurm's that were not carried over in full. It has none of their values.
	LeftOut []string
}

// ReadModel converts a slurm.conf that has been read into data. Its path serves to find the files that go with it.
func ReadModel(path string, data []byte) (Model, error) {
	p := newParser(path)
	lines, err := p.parseData(path, data, 0)
	if err != nil {
		return Model{}, err
	}
	slurm, err := p.sortLines(lines)
	if err != nil {
		return Model{}, err
	}
	c := &converter{slurmConfig: slurm, forModel: true, isNoted: map[string]bool{}}
	err = c.writeParts(path, c.writeTimes, c.writeDefaultMemory, c.writeIslands, c.writeKindsOfNode, c.writePartitions,
		c.writeLicenses, c.writeScheduling, c.writeSteps, c.checkConfinement, c.checkRequeue)
	if err != nil {
		return Model{}, err
	}
	return Model{Text: c.out.String(), LeftOut: c.unusedKeys()}, nil
}

// unusedKeys lists the keys of the settings that were not used, with the reason if one was looked at.
// One last item stands for all those that make no difference to users.
func (c *converter) unusedKeys() []string {
	var keys []string
	listed := map[string]bool{} // Its keys are in lower case.
	anyUnneeded := false
	for _, s := range c.settings {
		if s.used {
			continue
		}
		if isUnneeded(s) {
			anyUnneeded = anyUnneeded || keyHasPrefix(s, unneededPrefixes)
			continue
		}
		text := job.Printable(fmt.Sprintf("%.40s", s.key))
		if len(s.whyDropped) > 0 {
			text += " (" + strings.Join(s.whyDropped, "; ") + ")"
		}
		if !listed[strings.ToLower(text)] {
			listed[strings.ToLower(text)] = true
			keys = append(keys, text)
		}
	}
	if anyUnneeded {
		keys = append(keys, "the hosts, paths and plugins of Slurm's own daemons")
	}
	return keys
}
