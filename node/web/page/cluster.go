package page

// This file has what every page knows of the nodes, and says what each has free.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/topology"
)

// nearlyFull is the booked fraction of a node's memory from which the node looks full, whatever CPUs it has left.
const nearlyFull = 0.95

// Cluster is the nodes as they are now.
type Cluster struct {
	report.Status
	Now time.Time
	// Accounts lists those of the settings.
	Accounts []string
	tiles    []*Tile
	byName   map[string]*Tile
}

// Tile is one node, with what a job could get there now.
type Tile struct {
	report.Node
	// Word is its state, and Tone the colour of that.
	Word string
	Tone string
	// InService says that it takes anybody's jobs, as far as it has room.
	InService bool
	// Free is what a job could get, and Unused is what none can, as memory where no CPU is left.
	Free   Room
	Unused Room
	Load   float64
	Booted time.Time
}

// Room counts whole GPUs, and memory in bytes.
type Room struct {
	CPUs   int64
	Memory int64
	GPUs   int64
}

func (r Room) plus(other Room) Room {
	return Room{CPUs: r.CPUs + other.CPUs, Memory: r.Memory + other.Memory, GPUs: r.GPUs + other.GPUs}
}

// NewCluster takes an overview that has a view, and no jobs.
func NewCluster(overview api.Overview) *Cluster {
	c := &Cluster{Status: report.NewStatus(overview), Now: overview.View.Now, byName: map[string]*Tile{}}
	for i, n := range c.Nodes {
		tile := newTile(n, &overview.View.Nodes[i])
		c.tiles = append(c.tiles, tile)
		c.byName[n.Name] = tile
	}
	for _, account := range overview.View.Settings.Policy.Accounts {
		c.Accounts = append(c.Accounts, account.Name)
	}
	return c
}

// Has reports whether there is such a node.
func (c *Cluster) Has(node string) bool { return c.byName[node] != nil }

func newTile(n report.Node, details *api.Node) *Tile {
	t := &Tile{Node: n, Word: n.State, Tone: "wait", Load: details.Load, Booted: details.Booted}
	switch {
	case n.State == "down" || n.State == "silent":
		t.Tone = "bad"
	case n.State == "off":
		t.Tone = "off"
		t.Reason = "A workstation that does not answer"
	case n.State == "drained" && len(n.Jobs) > 0:
		t.Word = "draining"
	case n.State == "drained" || n.State == "sick":
	case details.Reservation != "":
		t.Word = "reserved"
		t.Reason = "Reservation " + details.Reservation
	case n.CPUs.Total == 0:
		t.Word = "login"
		t.Tone = "off"
		t.Reason = "Runs no jobs"
	default:
		t.InService = true
		t.findRoom(int64(details.HeldMemory.Bytes))
	}
	return t
}

// findRoom counts nothing as free where a job could not get both a CPU and some memory.
func (t *Tile) findRoom(heldMemory int64) {
	t.Free.CPUs = max(0, t.CPUs.Total-t.CPUs.Used)
	t.Free.Memory = max(0, t.Memory.Total-t.Memory.Used-heldMemory)
	for _, card := range t.Cards {
		if card.State == "free" {
			t.Free.GPUs++
		}
	}
	t.Tone = "busy"
	switch {
	case t.Free.CPUs == 0:
		t.Word = "full"
	case float64(t.Free.Memory) <= (1-nearlyFull)*float64(t.Memory.Total):
		t.Word = "memory full"
	case t.CPUs.Used == 0:
		t.Word = "idle"
		t.Tone = "good"
	default:
		t.Word = "has room"
		t.Tone = "good"
	}
	if t.Free.CPUs == 0 || t.Free.Memory == 0 {
		t.Unused = t.Free
		t.Free = Room{}
	}
}

// Bar is how full something is, in percent.
type Bar float64

func barOf(part, whole float64) Bar {
	if whole <= 0 {
		return 0
	}
	const steps = 1000
	return Bar(float64(int(steps*min(1, part/whole))) / (steps / 100))
}

// CPUBar is the booked part of the node's CPUs.
func (t *Tile) CPUBar() Bar { return barOf(float64(t.CPUs.Used), float64(t.CPUs.Total)) }

// MemoryBar is the booked part of its memory.
func (t *Tile) MemoryBar() Bar { return barOf(float64(t.Memory.Used), float64(t.Memory.Total)) }

// GPUBar is the booked part of its GPUs.
func (t *Tile) GPUBar() Bar { return barOf(float64(t.GPUs.Used), float64(t.GPUs.Total)) }

// Models names the models of its GPUs.
func (t *Tile) Models() string { return job.JoinWords(t.GPUModels, "and") }

// Island is a group of nodes. The nodes that are in no island form one with an empty name.
type Island struct {
	Name  string
	Tiles []*Tile
	Free  Room
}

func islandsOf(tiles []*Tile) []*Island {
	var islands []*Island
	byName := map[string]*Island{}
	for _, tile := range tiles {
		island := byName[tile.Island]
		if island == nil {
			island = &Island{Name: tile.Island}
			byName[tile.Island] = island
			islands = append(islands, island)
		}
		island.Tiles = append(island.Tiles, tile)
		island.Free = island.Free.plus(tile.Free)
	}
	const afterEveryName = "\U0010FFFF"
	slices.SortFunc(islands, func(a, b *Island) int {
		return cmp.Compare(cmp.Or(a.Name, afterEveryName), cmp.Or(b.Name, afterEveryName))
	})
	return islands
}

// Problem is one of `skerry status`, with links.
type Problem struct {
	Nodes  Text
	What   Text
	Remedy Text
}

func (c *Cluster) linkProblem(problem report.Problem) Problem {
	isDraining := func(name string) bool { return c.Has(name) && c.byName[name].Word == "draining" }
	rest, isDrain := strings.CutPrefix(problem.What, "drained")
	if isDrain && slices.ContainsFunc(problem.Nodes, isDraining) {
		problem.What = "being drained" + rest
	}
	linked := Problem{What: c.link(problem.What)}
	if len(problem.Nodes) > 0 {
		linked.Nodes = c.link(topology.Compress(problem.Nodes))
	} else {
		linked.What = c.link(asSentence(problem.What))
	}
	if problem.Remedy != "" {
		linked.Remedy = c.link(problem.Remedy)
	}
	return linked
}

// lostNodes lists the nodes of a job that has not ended which do not answer.
func (c *Cluster) lostNodes(j *report.Job) (names []string) {
	for _, alloc := range j.Allocs {
		tile := c.byName[alloc.Node]
		if j.State.Active() && tile != nil && (tile.Tone == "bad" || tile.State == "off") {
			names = append(names, alloc.Node)
		}
	}
	return names
}
