package importer

import (
	"cmp"
	"slices"

	"skerry/topology"
)

// fabric is a switch, and what hangs from it.
type fabric struct {
	name     string
	nodes    []string
	children []*fabric
	hasUp    bool
	joined   *fabric // Leads to the one that stands for all that are connected with it.
}

func (f *fabric) root() *fabric {
	for f.joined != nil {
		f.joined, f = cmp.Or(f.joined.joined, f.joined), f.joined
	}
	return f
}

func (f *fabric) connect(other *fabric) {
	if a, b := f.root(), other.root(); a != b {
		b.joined = a
	}
}

// readSwitches lists a node only under the first switch that has it.
func (s *site) readSwitches() (all []*fabric) {
	named := map[string]*fabric{}
	home := map[string]*fabric{}
	lines := slices.DeleteFunc(slices.Clone(s.switches), func(l line) bool { return !l[0].is("SwitchName", "BlockName") })
	for _, l := range lines {
		f := &fabric{name: l.text("SwitchName", "BlockName")}
		all = append(all, f)
		named[f.name] = f
		if l[0].is("BlockName") { // A job may span blocks.
			all[0].connect(f)
		}
		for _, name := range s.hosts(l.take("Nodes"), l.text("Nodes")) {
			if other := home[name]; other != nil {
				other.connect(f)
			} else {
				home[name] = f
				f.nodes = append(f.nodes, name)
			}
		}
		if len(home) > topology.MaxHosts {
			s.fail(l[0].fault("there are over %d nodes", topology.MaxHosts))
			return nil
		}
	}
	for i, l := range lines {
		from := l.take("Switches")
		names, err := topology.Expand(l.text("Switches"))
		if err != nil {
			s.fail(from.fault("%w", err))
		}
		for _, name := range names {
			child := named[name]
			if child == nil {
				s.fail(from.fault("no SwitchName line defines %.40q", name))
				return nil
			}
			child.hasUp, all[i].children = true, append(all[i].children, child)
			all[i].connect(child)
		}
	}
	return all
}

// writeIslands makes an island of each set of connected switches, since Slurm runs no job across two such.
func (s *site) writeIslands() {
	var roots []*fabric
	connected := map[*fabric][]*fabric{}
	for _, f := range s.readSwitches() {
		if connected[f.root()] == nil {
			roots = append(roots, f.root())
		}
		connected[f.root()] = append(connected[f.root()], f)
	}
	if len(roots) == 0 || s.alone {
		return
	}
	s.global.take("TopologyPlugin")
	s.header("[islands]")
	s.comment("An island for each tree of topology.conf, with a host list for each leaf switch. No job spans islands unless it asks to.")
	for _, root := range roots {
		var leaves []string
		for _, f := range connected[root] {
			if len(f.nodes) > 0 {
				leaves = append(leaves, topology.Compress(f.nodes))
			}
		}
		s.write(s.name(topSwitch(connected[root]).name), leaves)
	}
}

// topSwitch passes over the dummy levels that only make trees equally deep.
func topSwitch(switches []*fabric) *fabric {
	top := switches[max(0, slices.IndexFunc(switches, func(f *fabric) bool { return !f.hasUp }))]
	for range switches { // Bounded, in case the file has a loop.
		if len(top.children) == 1 {
			top = top.children[0]
		}
	}
	return top
}
