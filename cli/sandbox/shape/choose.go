package shape

// This file chooses which nodes to keep of a file that has more than a sandbox can run.

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// usuallyKept nodes start in about a second on a machine of two cores.
	usuallyKept = 16
	// mostKept is how far that number rises by itself, for a file that has more kinds of node.
	mostKept = 48
)

// kind is the nodes that no request can tell apart: they have the same hardware, island and partitions.
type kind struct {
	example *node
	// waiting has the nodes that have not been kept, with a list for each leaf switch, in the order of their names.
	waiting [][]*node
	kept    int
}

// sortIntoKinds keeps the order of the nodes, among the kinds and within each.
func sortIntoKinds(nodes []*node) []*kind {
	type switchOfKind struct {
		kind *kind
		leaf int
	}
	var kinds []*kind
	byDescription := map[string]*kind{}
	indexOfSwitch := map[switchOfKind]int{}
	for _, n := range nodes {
		description := fmt.Sprint(n.hardware, n.isLogin(), n.island, n.partitions)
		k := byDescription[description]
		if k == nil {
			k = &kind{example: n}
			byDescription[description] = k
			kinds = append(kinds, k)
		}
		i, found := indexOfSwitch[switchOfKind{k, n.leaf}]
		if !found {
			i = len(k.waiting)
			indexOfSwitch[switchOfKind{k, n.leaf}] = i
			k.waiting = append(k.waiting, nil)
		}
		k.waiting[i] = append(k.waiting[i], n)
	}
	return kinds
}

// take keeps the next node of a kind. The switches take turns.
func (k *kind) take() *node {
	first := k.waiting[0]
	k.waiting = k.waiting[1:]
	if len(first) > 1 {
		k.waiting = append(k.waiting, first[1:])
	}
	k.kept++
	return first[0]
}

// coverage is what the nodes that have been kept so far show of the cluster.
type coverage struct {
	hardware    map[int]bool
	islands     map[int]bool
	partitions  map[int]bool
	leaves      map[int]bool
	defaultJobs bool // Some node runs the jobs that name no partition.
	login       bool
}

func (c *coverage) add(n *node) {
	if n.isLogin() {
		c.login = true
		return
	}
	c.hardware[n.hardware] = true
	c.islands[n.island] = true
	c.leaves[n.leaf] = true
	c.defaultJobs = c.defaultJobs || n.takesDefaultJobs
	for _, partition := range n.partitions {
		c.partitions[partition] = true
	}
}

// need ranks how much the sandbox lacks another node of a kind. Less is more urgent.
type need int

const (
	forDefaultJobs need = iota // Without it, a plain sbatch would be refused.
	forNewTrait                // It has hardware, an island or a partition that no kept node has.
	forNewKind
	forLogin
	forSecondOfKind // With two, a job can span nodes of the kind.
	forNewSwitch
	forMoreOfKind
	forMoreLogins
)

// needFor also counts the new traits that a node of the kind would bring.
func (c *coverage) needFor(k *kind) (urgency need, newTraits int) {
	n := k.example
	if n.isLogin() {
		if c.login {
			return forMoreLogins, 0
		}
		return forLogin, 0
	}
	if k.kept == 0 {
		newTraits = countMissing(c.hardware, n.hardware) + countMissing(c.islands, n.island) +
			countMissing(c.partitions, n.partitions...)
	}
	switch {
	case n.takesDefaultJobs && !c.defaultJobs:
		return forDefaultJobs, newTraits
	case newTraits > 0:
		return forNewTrait, newTraits
	case k.kept == 0:
		return forNewKind, 0
	case k.kept == 1:
		return forSecondOfKind, 0
	case !c.leaves[k.waiting[0][0].leaf]:
		return forNewSwitch, 0
	}
	return forMoreOfKind, 0
}

func countMissing(present map[int]bool, wanted ...int) int {
	missing := 0
	for _, item := range wanted {
		if !present[item] {
			missing++
		}
	}
	return missing
}

// mostNeeded returns the kind of which to keep a node next. Some kind must have one waiting.
func (c *coverage) mostNeeded(kinds []*kind) *kind {
	var best *kind
	var bestRank []int
	for _, k := range kinds {
		if len(k.waiting) == 0 {
			continue
		}
		urgency, newTraits := c.needFor(k)
		rank := []int{int(urgency), -newTraits, k.kept}
		if best == nil || slices.Compare(rank, bestRank) < 0 {
			best = k
			bestRank = slices.Clone(rank)
		}
	}
	return best
}

// choice is the nodes that a sandbox keeps.
type choice struct {
	kept nodeSet
	// kinds counts the kinds of node that run jobs, and missingKinds those of which none was kept.
	kinds        int
	missingKinds int
}

// choose keeps at most limit nodes. A limit of zero leaves the number to it.
func choose(all nodeSet, limit int) choice {
	kinds := sortIntoKinds(all.sorted())
	if limit == 0 {
		limit = min(max(len(kinds), usuallyKept), mostKept)
	}
	covered := coverage{
		hardware:   map[int]bool{},
		islands:    map[int]bool{},
		partitions: map[int]bool{},
		leaves:     map[int]bool{},
	}
	result := choice{kept: nodeSet{}}
	for range min(limit, len(all)) {
		n := covered.mostNeeded(kinds).take()
		covered.add(n)
		result.kept[strings.ToLower(n.name)] = n
	}
	for _, k := range kinds {
		if k.example.isLogin() {
			continue
		}
		result.kinds++
		if k.kept == 0 {
			result.missingKinds++
		}
	}
	return result
}
