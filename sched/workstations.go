package sched

// Workstations are filled last. Each search first tries without them (place.go), and so do planned starts and
// estimates. No job waits longer for that: one that fits now only with workstations starts on them.

import "skerry/topology"

func withoutLastResorts(candidates []candidate) []candidate {
	return filter(candidates, func(c candidate) bool { return !c.lastResort })
}

func countLastResorts(candidates []candidate) (count int) {
	for i := range candidates {
		if candidates[i].lastResort {
			count++
		}
	}
	return count
}

// sayWorkstations names those among the job's planned nodes that it did not ask for.
func (x *explainer) sayWorkstations(d *demand) {
	var names []string
	for _, name := range x.Planned.Nodes() {
		if node := x.byName[name]; x.nodes[node].Workstation && !d.requires(node) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		x.say("Other nodes have no room for it as soon, so it gets workstations, where jobs give way to whoever sits "+
			"there; --exclude=%s keeps it off them.", topology.Compress(names))
	}
}
