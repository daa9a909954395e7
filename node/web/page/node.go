package page

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/web/chart"
	"skerry/topology"
)

// maxEvents is how many of a node's events its page lists.
const maxEvents = 20

// Node is the page of one node.
type Node struct {
	*Tile
	Problems []Problem
	Cards    []Card
	Days     Menu
	Period   api.Period
	Plots    []chart.Plot
	Jobs     Table
	// Events has the latest first.
	Events []Event
}

// Event is one of `skerry events`.
type Event struct {
	report.EventsLine
	Why Text
}

// NodeReading is what was read for the page of a node.
type NodeReading struct {
	Name   string
	Days   Menu
	Period api.Period
	Use    []api.Booked
	Jobs   api.FoundJobs
	Events report.Events
}

func (n *Node) heading() heading {
	return heading{Title: n.Name, Section: "nodes", template: "node.html"}
}

// ParseNodePeriod reads how many days back a node's plots reach.
func ParseNodePeriod(days string, now time.Time) (Menu, api.Period, error) {
	menu, err := Menu{Name: "days", Choices: []Choice{{"1", "Day"}, {"7", "Week"}, {"30", "Month"}}}.choose(days)
	count, _ := strconv.Atoi(menu.Chosen) // Each choice is a number.
	length := time.Duration(count) * 24 * time.Hour
	// The period moves on a slot at a time, so that the plots hold still and visitors can share one reading.
	until := now.Truncate(length / api.NodeUseSlots).Add(length / api.NodeUseSlots)
	return menu, api.Period{Since: until.Add(-length), Until: until}, err
}

// choose takes the first choice for an empty value.
func (m Menu) choose(value string) (Menu, error) {
	var values []string
	for _, choice := range m.Choices {
		values = append(values, choice.Value)
	}
	m.Chosen = cmp.Or(value, values[0])
	if !slices.Contains(values, m.Chosen) {
		return m, api.Errorf(api.Invalid, "%s takes %s, and not %.40q", m.Name, job.JoinWords(values, "or"), value)
	}
	return m, nil
}

// NewNode needs a node that the cluster has.
func NewNode(c *Cluster, reading NodeReading) *Node {
	n := &Node{
		Tile:   c.byName[reading.Name],
		Days:   reading.Days,
		Period: reading.Period,
		Jobs:   c.newTable("jobs", reading.Jobs.Jobs),
	}
	for _, problem := range c.Problems {
		if slices.Contains(problem.Nodes, n.Name) {
			problem.Nodes = []string{n.Name}
			n.Problems = append(n.Problems, c.linkProblem(problem))
		}
	}
	for _, card := range n.Tile.Cards {
		n.Cards = append(n.Cards, Card{Node: n.Name, Card: card})
	}
	events := reading.Events.Events
	for _, event := range slices.Backward(events[max(0, len(events)-maxEvents):]) {
		n.Events = append(n.Events, Event{EventsLine: event, Why: c.link(event.Reason)})
	}
	n.addPlots(reading.Use, c.Now)
	return n
}

func (n *Node) addPlots(use []api.Booked, now time.Time) {
	slot := n.Period.Until.Sub(n.Period.Since) / api.NodeUseSlots
	// Only a part of the last slot has passed, while its mean is over all of it.
	passed := min(1, max(0.001, 1-n.Period.Until.Sub(now).Seconds()/slot.Seconds()))
	add := func(title string, total int64, amount func(api.Booked) float64, format func(float64) string) {
		if total == 0 || n.CPUs.Total == 0 || len(use) == 0 {
			return
		}
		series := chart.Series{Limit: float64(total)}
		for i, booked := range use {
			series.Levels = append(series.Levels, chart.Level{Until: float64(i + 1), Amount: amount(booked)})
		}
		last := &series.Levels[len(use)-1]
		last.Amount = min(series.Limit, last.Amount/passed)
		plot := chart.NewPlot(title, []chart.Series{series}, format)
		plot.Limits = nil // The scale ends there.
		n.Plots = append(n.Plots, plot)
	}
	add("CPUs", n.CPUs.Total, func(b api.Booked) float64 { return b.CPUs }, formatAmount)
	add("Memory", n.Memory.Total, func(b api.Booked) float64 { return b.Memory }, formatBytes)
	add("GPUs", int64(len(n.Cards)), func(b api.Booked) float64 { return b.GPUs }, formatAmount)
}

// Nodes is the page of a host list, or of every node.
type Nodes struct {
	Title   string
	Islands []*Island
}

func (n *Nodes) heading() heading {
	return heading{Title: n.Title, Section: "nodes", template: "nodes.html"}
}

// NewNodes takes an empty list for every node. It reports false if a list names none.
func NewNodes(c *Cluster, hostList string) (*Nodes, bool) {
	if hostList == "" {
		return &Nodes{Title: "Nodes", Islands: islandsOf(c.tiles)}, true
	}
	names, _ := topology.Expand(hostList) // What is no host list names no node.
	slices.Sort(names)
	tiles := slices.DeleteFunc(slices.Clone(c.tiles), func(tile *Tile) bool {
		_, isNamed := slices.BinarySearch(names, tile.Name)
		return !isNamed
	})
	return &Nodes{Title: job.Printable(hostList), Islands: islandsOf(tiles)}, len(tiles) > 0
}
