package leader

// This file makes the map of an array's elements, for its web page.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
)

func (c *Core) mapElements(_ time.Time, call *activeCall, ref *job.Ref) {
	if err := checkWholeJobs(*ref); err != nil {
		call.fail(err)
		return
	}
	live := c.state.Select(*ref)
	reasons := c.planner.waits
	call.Respond(func(store History) protocol.Reply {
		elements := elementStates{ref: *ref}
		if err := elements.collect(live, store); err != nil {
			return failure(err)
		}
		reply := api.ElementMap{Cells: elements.cells()}
		if elements.example != nil {
			reply.Example = call.viewOf(elements.example, &api.JobFilter{Brief: true}, reasons)
		}
		return call.encode(reply)
	})
}

// elementStates has the state of each element that a reference names.
type elementStates struct {
	ref     job.Ref
	example *job.Job
	count   int
	// byIndex has one more than the place of an element's state in states, and zero where there is no element.
	// It takes a byte for each index up to the highest, which job.MaxArrayIndex bounds.
	byIndex []byte
	states  []job.State
}

func (e *elementStates) collect(live []*job.Job, store History) error {
	for _, j := range live {
		e.addJob(j)
	}
	if len(live) > 0 && e.example == nil {
		return nil // It is no array.
	}
	// The index of arrays finds a few rows sooner than the catalog, which is quicker for many.
	ended, next, err := store.Query(&api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{e.ref}}}, 0)
	if err != nil {
		return err
	}
	for _, j := range ended {
		e.addJob(j)
	}
	if next == 0 {
		return nil
	}
	visit := func(summary *history.Summary, read func() (*job.Job, error)) (bool, error) {
		if summary.ArrayID != e.ref.ID || summary.Rerun || !mayName(e.ref, summary) {
			return true, nil
		}
		if e.example != nil && !summary.IsShared {
			e.add(summary.Index, summary.State)
			return !e.isComplete(), nil
		}
		j, err := read()
		if err != nil {
			return false, err
		}
		e.addJob(e.ref.Select(j))
		return !e.isComplete(), nil
	}
	return scanHistory(store, history.Scan{Visit: visit})
}

func (e *elementStates) isComplete() bool {
	return e.example != nil && e.count == e.example.Array.Size()
}

// addJob passes over nil, and over a job that is not of the array.
func (e *elementStates) addJob(j *job.Job) {
	if j == nil || j.Array == nil || j.Array.ID != e.ref.ID {
		return
	}
	if e.example == nil {
		e.example = j
	}
	for index := range j.Array.Indexes().All() {
		e.add(index, j.State)
	}
}

// add keeps the first state that an element is given, so that the live one counts where history has one too.
func (e *elementStates) add(index int, state job.State) {
	if index >= len(e.byIndex) {
		e.byIndex = append(e.byIndex, make([]byte, index+1-len(e.byIndex))...)
	}
	if e.byIndex[index] != 0 {
		return
	}
	place := slices.Index(e.states, state)
	if place < 0 {
		place = len(e.states)
		e.states = append(e.states, state)
	}
	e.byIndex[index] = byte(place + 1)
	e.count++
}

// cells puts equally many elements in each but the last.
func (e *elementStates) cells() []api.MapCell {
	perCell := (e.count + api.MaxMapCells - 1) / api.MaxMapCells
	counts := make([]int, len(e.states))
	var cells []api.MapCell
	var cell api.MapCell
	seen := 0
	for index, place := range e.byIndex {
		if place == 0 {
			continue
		}
		if seen%perCell == 0 {
			cell = api.MapCell{First: index, States: map[job.State]int{}}
		}
		counts[place-1]++
		seen++
		if seen%perCell != 0 && seen < e.count {
			continue
		}
		cell.Last = index
		for i, count := range counts {
			if count > 0 {
				cell.States[e.states[i]] = count
			}
		}
		clear(counts)
		cells = append(cells, cell)
	}
	return cells
}
