package importer

// This file has the limits on one Slurm configuration. docs/bounds.md states them.

import (
	"fmt"

	"skerry/topology"
)

// These bound what is read. A file that is included twice counts twice.
const (
	// MaxTotalSize bounds all the files together, in case one of them is no configuration at all.
	MaxTotalSize = 16 << 20
	// maxFiles ends files that each include the next several times, whose number doubles or worse at every level.
	maxFiles = 2000
	// maxIncludeDepth ends a circle of files that include each other.
	maxIncludeDepth = 16
	// maxIncludeName is the longest path that Linux takes.
	maxIncludeName = 4096
	// maxWildcardLevels bounds the parts of an Include's path that have wildcards, as each multiplies the search.
	maxWildcardLevels = 2
	// maxSettings has room for 10,000 nodes with a line each.
	maxSettings = 100_000
	// maxSettingsOnLine also bounds the defaults in force. No kind of line has half as many keys in Slurm.
	maxSettingsOnLine = 100
	// maxAccounts bounds those of a dump, as the config file does.
	maxAccounts = 1000
	// maxPartitions is the config file's bound too.
	maxPartitions = 1000
)

// maxListedAsLost keeps the comments about what was not carried over from making the file too large to load.
const maxListedAsLost = 2000

// maxExplanations bounds the differences under which one setting is listed, since a long list may have one an item.
const maxExplanations = 10

// maxExpandedSize bounds the work of converting. A short line can stand for much text, since it may have host lists,
// node sets and defaults, and it holds for each node that it names.
const maxExpandedSize = 32 << 20

// charge counts bytes towards maxExpandedSize, and blames the given setting for going over it.
// It reports whether the conversion may go on, which it may not after any mistake.
func (c *converter) charge(bytes int, blamed *setting) bool {
	c.expandedSize += bytes
	if c.err == nil && c.expandedSize > maxExpandedSize {
		const format = "written out for each node, the files are over the limit of %d MiB; " +
			"look for a mistyped range, or import fewer partitions"
		c.fail(blamed.errorf(format, maxExpandedSize>>20))
	}
	return c.err == nil
}

// expand is topology.Expand within maxExpandedSize. It returns nothing once the conversion has failed.
func (c *converter) expand(list string, blamed *setting) ([]string, error) {
	if !c.charge(len(list), blamed) {
		return nil, nil
	}
	names, err := topology.Expand(list)
	if err != nil {
		c.charge(topology.MaxHosts*len("n65536,"), blamed) // The mistake may have come after that many names.
		return nil, err
	}
	c.charge(sizeOfNames(names), blamed)
	return names, nil
}

func sizeOfNames(names []string) int {
	size := 0
	for _, name := range names {
		size += len(name) + len(",")
	}
	return size
}

// sharedSize is the size of the settings that hold for each node or partition of a line. It leaves out the lists
// that have an item for each node, which expand counts.
func (l line) sharedSize() int {
	size := 0
	for _, s := range l {
		size += len(s.key) + len("=")
		if !s.hasKey("NodeName", "NodeAddr", "NodeHostname") {
			size += len(s.value)
		}
	}
	return size
}

// errTooManyOnLine words the refusal of a line that is over maxSettingsOnLine.
func errTooManyOnLine(location string) error {
	return fmt.Errorf("%s: it is over the limit of %d settings for a line or its defaults; remove those that repeat",
		location, maxSettingsOnLine)
}
