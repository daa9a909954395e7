package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

// maxNumberedCells is the most cells that are drawn large enough to show their indexes.
const maxNumberedCells = 200

// Array is the page of an array, or of some of its elements.
type Array struct {
	// Example is one of its jobs, for what they all have in common.
	Example report.Job
	Account string
	// Part has the indexes that the page is about, unless it is about them all.
	Part     string
	Elements int
	Counts   []StateCount
	Cells    []Cell
	// PerCell is how many elements a cell stands for.
	PerCell    int
	IsNumbered bool

	// Why and Report are set only if each cell is one element.
	Why    Why
	Report *report.Array
	Own    *Own
}

// StateCount is how many elements are in one state.
type StateCount struct {
	State job.State
	Count int
}

// Cell is one square of the map.
type Cell struct {
	First int
	Href  string
	Tone  string
	Title string
}

func (a *Array) heading() heading {
	title := fmt.Sprint("Array ", a.Example.ArrayID, " ", job.Printable(a.Example.Name))
	return heading{Title: title, Section: "jobs", template: "array.html"}
}

// CountStates adds up the cells of a map.
func CountStates(elements api.ElementMap) map[job.State]int {
	counts := map[job.State]int{}
	for _, cell := range elements.Cells {
		for state, count := range cell.States {
			counts[state] += count
		}
	}
	return counts
}

// NewArray takes the reference that the map was asked for with. The map must have cells.
func NewArray(c *Cluster, ref job.Ref, elements api.ElementMap) *Array {
	a := &Array{
		Example:    report.NewJob(elements.Example, c.Now, nil),
		Part:       ref.Indexes.String(),
		Counts:     gravestFirst(CountStates(elements)),
		IsNumbered: len(elements.Cells) <= maxNumberedCells,
	}
	for _, count := range a.Counts {
		a.Elements += count.Count
	}
	a.PerCell = (a.Elements + len(elements.Cells) - 1) / len(elements.Cells)
	for _, cell := range elements.Cells {
		a.Cells = append(a.Cells, newCell(ref.ID, cell))
	}
	return a
}

// Explain adds the reports of `skerry show` and `skerry why`.
func (a *Array) Explain(c *Cluster, array *report.Array, why report.Why) {
	a.Report = array
	a.Why = c.linkLines(why.Lines)
}

// newCell takes the colour of the gravest state, so that one failure among a thousand elements shows.
func newCell(id job.ID, cell api.MapCell) Cell {
	counts := gravestFirst(cell.States)
	ref := job.Ref{ID: id, Indexes: job.Indexes{{First: cell.First, Last: cell.Last, Step: 1}}}
	states := []string{stateText(counts[0].State)}
	if cell.Last > cell.First {
		states = nil
		for _, count := range counts {
			states = append(states, fmt.Sprint(count.Count, " ", stateText(count.State)))
		}
	}
	return Cell{
		First: cell.First,
		Href:  Path(ref),
		Tone:  toneOf(counts[0].State),
		Title: ref.String() + ": " + strings.Join(states, ", "),
	}
}

func gravestFirst(counts map[job.State]int) []StateCount {
	rank := func(state job.State) int {
		return slices.Index([]string{"bad", "busy", "wait", "off", "good"}, toneOf(state))
	}
	byGravity := func(a, b job.State) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) }
	var sorted []StateCount
	for _, state := range slices.SortedFunc(maps.Keys(counts), byGravity) {
		sorted = append(sorted, StateCount{State: state, Count: counts[state]})
	}
	return sorted
}
