package shape

// This file puts the sandbox's config file together, and the notes on how it differs from the cluster's own.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"skerry/node/config"
	"skerry/topology"
)

// builder turns the carried keys of a file into those of its sandbox.
type builder struct {
	file    source
	request Request
	keys    table // They start as the carried keys, and end as the sandbox's.
	nodes   nodeSet
	notes   []string
}

// model decides the shape of a file's sandbox.
func model(file source, request Request) (*Shape, error) {
	request.CPUs = cmp.Or(request.CPUs, defaultCPUs)
	b := &builder{file: file, request: request}
	b.keys, b.notes = carryOver(file.Values)
	if len(file.slurmLeftOut) > 0 {
		b.note("left out %s", listOf(file.slurmLeftOut))
	}
	b.replaceDevices()
	if err := b.chooseNodes(); err != nil {
		return nil, err
	}
	b.cutNodeTables()
	b.cutIslands()
	b.cutPartitions()

	shape := &Shape{Nodes: b.namesWithLoginFirst(), Tables: encode(b.keys)}
	if file.path != "" {
		shape.Notes = b.notes
	}
	// The new lists could be over a limit that the file was just within.
	_, err := config.Parse("the sandbox's config file", []byte(shape.ConfigFile(Site{Cluster: "sandbox"})))
	return shape, err
}

func (b *builder) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

// nodeTables returns the carried [[nodes]] tables. Until cutNodeTables, they match the settings' by index.
func (b *builder) nodeTables() []table {
	tables, _ := b.keys["nodes"].([]table)
	return tables
}

// replaceDevices turns each GPU that the file lists into a pretend one of the same type.
func (b *builder) replaceDevices() {
	replaced := false
	for i, keys := range b.nodeTables() {
		listed := b.file.Settings.Nodes[i].GPUs
		if listed == nil {
			continue
		}
		cards := []string{}
		for _, device := range listed {
			card := os.DevNull
			if !strings.HasPrefix(device, "/") {
				gpuType, _, _ := strings.Cut(device, ":")
				card = gpuType + ":" + os.DevNull
			}
			cards = append(cards, card)
			replaced = true
		}
		keys["gpus"] = cards
	}
	if replaced {
		b.note("the GPUs are pretend ones, and none of the file's devices is used")
	}
}

// chooseNodes sets b.nodes.
func (b *builder) chooseNodes() error {
	settings := &b.file.Settings
	all := namedNodes(b.file).describe(settings, b.nodeTables())
	runsJobs := func(n *node) bool { return !n.isLogin() }
	limit := b.request.Nodes
	if !slices.ContainsFunc(all.members(nil), runsJobs) {
		logins := min(len(all), 1)
		plain := min(cmp.Or(limit, defaultNodes), MaxNodes-logins)
		all.addPlain(plain)
		all = all.describe(settings, b.nodeTables())
		limit = plain + logins
		b.note("the file names no node that runs jobs, so the sandbox adds %d; --nodes changes that", plain)
	}
	if !slices.ContainsFunc(all.members(nil), func(n *node) bool { return n.takesDefaultJobs }) {
		return fmt.Errorf("%s: no node of the default partition runs jobs; give it one with CPUs", b.file.path)
	}

	chosen := choose(all, limit)
	b.nodes = chosen.kept
	for _, n := range b.nodes.sorted() {
		if err := config.CheckName(n.name); err != nil {
			return fmt.Errorf("%s: a node's name: %w", b.file.path, err)
		}
	}
	b.noteChoice(chosen, len(all), limit)
	return nil
}

func (b *builder) noteChoice(chosen choice, total, limit int) {
	kept := fmt.Sprintf("kept %d of the %d nodes", len(b.nodes), total)
	names := hostList(b.nodes.sorted())
	switch {
	case chosen.missingKinds > 0:
		b.note("%s, and none of %d of their %d kinds: %s; raise --nodes for more",
			kept, chosen.missingKinds, chosen.kinds, names)
	case len(b.nodes) < total:
		b.note("%s, with some of each kind: %s; --nodes changes how many", kept, names)
	case limit > total:
		b.note("the file names only %s, and --nodes adds none to those", names)
	}
}

// cutNodeTables cuts the [[nodes]] tables down to the kept nodes, and states each size that they leave to detection.
func (b *builder) cutNodeTables() {
	cards := slices.Repeat([]string{os.DevNull}, b.request.GPUs) // It is never nil, which would mean detection.
	tables := []table{{"cpus": b.request.CPUs, "gpus": cards}}
	if logins := b.nodesWhere((*node).isLogin); len(logins) > 0 {
		tables = append(tables, table{"names": hostList(logins), "gpus": []string{}})
	}
	tables = append(tables, b.memoryTables()...)
	for i, keys := range b.nodeTables() {
		if listed := b.file.Settings.Nodes[i].Names; listed != nil {
			kept := b.nodes.namesIn(listed)
			if len(kept) == 0 {
				continue
			}
			keys["names"] = topology.Compress(kept)
		}
		tables = append(tables, keys)
	}
	b.keys["nodes"] = tables

	if unsized := b.nodesWhere(func(n *node) bool { return n.cpus == nil }); len(unsized) > 0 {
		b.note("the file does not give the CPUs of %s, so each has %d; --cpus changes that, and --gpus adds GPUs",
			hostList(unsized), b.request.CPUs)
	}
	if unsized := b.nodesWhere(func(n *node) bool { return !n.hasMemory && !n.isLogin() }); len(unsized) > 0 {
		b.note("the file does not give the memory of %s, so each has %d MB for each CPU",
			hostList(unsized), megabytesPerCPU)
	}
}

// memoryTables gives the nodes memory by their CPUs, with a table for each size. The file's own tables override them.
func (b *builder) memoryTables() []table {
	byCPUs := map[int][]*node{}
	for _, n := range b.nodesWhere(func(n *node) bool { return !n.hasMemory }) {
		cpus := max(1, *cmp.Or(n.cpus, &b.request.CPUs))
		byCPUs[cpus] = append(byCPUs[cpus], n)
	}
	var tables []table
	for _, cpus := range slices.Sorted(maps.Keys(byCPUs)) {
		memory := fmt.Sprintf("%dM", cpus*megabytesPerCPU)
		tables = append(tables, table{"names": hostList(byCPUs[cpus]), "memory": memory})
	}
	return tables
}

func (b *builder) cutIslands() {
	islands := table{}
	var emptied []string
	for _, island := range b.file.Settings.Islands {
		var switches []string
		for _, listed := range island.Switches {
			if kept := b.nodes.namesIn(listed); len(kept) > 0 {
				switches = append(switches, topology.Compress(kept))
			}
		}
		if len(switches) == 0 {
			emptied = append(emptied, island.Name)
			continue
		}
		islands[island.Name] = switches
	}
	b.keys["islands"] = islands
	if len(emptied) > 0 {
		b.note("left out the islands that have none of the sandbox's nodes: %s", listOf(emptied))
	}
}

func (b *builder) cutPartitions() {
	partitions, _ := b.keys["partitions"].(table)
	var emptied []string
	var lowered []string
	for _, partition := range b.file.Settings.Policy.Partitions {
		keys, isInFile := partitions[partition.Name].(table)
		if !isInFile {
			continue
		}
		members := b.nodes.members(partition.Nodes)
		if len(members) == 0 {
			delete(partitions, partition.Name)
			emptied = append(emptied, partition.Name)
			continue
		}
		if partition.Nodes != nil {
			keys["nodes"] = hostList(members)
		}
		if usable := len(slices.DeleteFunc(members, (*node).isLogin)); partition.MinNodes > usable {
			keys["min_nodes"] = usable
			lowered = append(lowered, partition.Name)
		}
	}
	if len(emptied) > 0 {
		b.note("left out the partitions that have none of the sandbox's nodes: %s", listOf(emptied))
	}
	if len(lowered) > 0 {
		b.note("lowered min_nodes to the nodes that there are in: %s", listOf(lowered))
	}
}

func (b *builder) namesWithLoginFirst() []string {
	logins := b.nodesWhere((*node).isLogin)
	others := b.nodesWhere(func(n *node) bool { return !n.isLogin() })
	return namesOf(slices.Concat(logins, others))
}

// nodesWhere returns the kept nodes that pass a test, in the order of their names.
func (b *builder) nodesWhere(passes func(*node) bool) []*node {
	return slices.DeleteFunc(b.nodes.sorted(), func(n *node) bool { return !passes(n) })
}

func namesOf(nodes []*node) []string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.name)
	}
	return names
}

func hostList(nodes []*node) string { return topology.Compress(namesOf(nodes)) }

// encode writes a table as TOML, with its plain keys before its tables.
func encode(keys table) string {
	text, err := toml.Marshal(keys)
	if err != nil {
		panic(err) // Every value was decoded from TOML, or is a text, a number or a list of such.
	}
	return string(text)
}
