package page

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/web/chart"
	"skerry/sched"
	"skerry/topology"
)

const (
	// maxOpenProblems is how many problems are in sight. The others are a click away.
	maxOpenProblems = 4
	maxBusyCards    = 100
)

// Front is the front page.
type Front struct {
	*Cluster
	Verdict      string
	Tone         string
	Open         []Problem
	Folded       []Problem
	Reservations []Reservation

	// Free and InService are of the nodes that take jobs, and Unusable is of all the others.
	Free      Room
	InService Room
	Unusable  Room
	Models    []*Model
	Islands   []*Island
	BusyCards []Card

	Running int
	Waiting int
	Queue   Table
	// HasMore says that the queue has jobs which its table does not.
	HasMore bool
	Ends    Table
	// EndsProblem says why there are no recent ends, if history cannot be read.
	EndsProblem string
	Timeline    chart.Timeline
	Bars        []TimelineBar
}

// Model is the GPUs of one model on the nodes that take jobs.
type Model struct {
	Name  string
	Free  int
	Total int
	// Unusable counts the cards that are out of service, or whose nodes are.
	Unusable int
	// Shares is the memory that is left on the cards that jobs share.
	Shares int64
	Where  Text
	nodes  []string
}

// Card is a GPU with the name of its node.
type Card struct {
	Node string
	report.Card
}

// Reservation is one with links to its nodes.
type Reservation struct {
	job.Reservation
	Where Text
}

// TimelineBar is a job on the timeline.
type TimelineBar struct {
	chart.Bar
	Row Row
}

func (f *Front) heading() heading { return heading{Section: "overview", template: "front.html"} }

// NewFront takes the jobs that ended last, with the latest first.
func NewFront(c *Cluster, queue api.QueueSummary, ends []*job.Job) *Front {
	f := &Front{
		Cluster: c,
		Islands: islandsOf(c.tiles),
		Running: queue.Running,
		Waiting: queue.Waiting,
		Queue:   c.newTable("queue", queue.Jobs),
		Ends:    c.newTable("ends", ends),
	}
	listed := 0
	for _, j := range queue.Jobs {
		listed += j.Elements()
	}
	f.HasMore = listed < f.Running+f.Waiting
	f.addProblems(queue.Problems)
	for _, tile := range c.tiles {
		f.addNode(tile)
	}
	for _, model := range f.Models {
		model.Where = c.link(topology.Compress(model.nodes))
	}
	for _, r := range c.Reservations {
		f.Reservations = append(f.Reservations, Reservation{Reservation: r, Where: c.link(topology.Compress(r.Nodes))})
	}
	f.addTimeline()
	return f
}

func (f *Front) addProblems(ofQueue []api.QueueProblem) {
	var all []Problem
	for _, problem := range f.Problems {
		all = append(all, f.linkProblem(problem))
	}
	for _, problem := range ofQueue {
		all = append(all, f.linkProblem(report.Problem{What: problem.What, Remedy: problem.Remedy}))
	}
	f.Open = all[:min(len(all), maxOpenProblems)]
	f.Folded = all[len(f.Open):]

	lost := 0
	for _, tile := range f.tiles {
		if tile.Tone == "bad" {
			lost++
		}
	}
	f.Tone = "bad"
	switch {
	case !f.CanCommit:
		f.Verdict = "The cluster takes no new work"
	case lost == 1:
		f.Verdict = "1 node is down"
	case lost > 1:
		f.Verdict = job.Counted(lost, "node") + " are down"
	case len(all) > 0:
		f.Verdict = job.Counted(len(all), "thing") + " to look at"
		f.Tone = "wait"
	default:
		f.Verdict = "All is well"
		f.Tone = "good"
	}
}

func (f *Front) addNode(tile *Tile) {
	whole := Room{CPUs: tile.CPUs.Total, Memory: tile.Memory.Total, GPUs: tile.GPUs.Total}
	if tile.InService {
		f.InService = f.InService.plus(whole)
		f.Free = f.Free.plus(tile.Free)
	} else if whole.CPUs > 0 {
		f.Unusable = f.Unusable.plus(whole)
	}
	for _, card := range tile.Cards {
		if len(card.Jobs) > 0 && len(f.BusyCards) < maxBusyCards {
			f.BusyCards = append(f.BusyCards, Card{Node: tile.Name, Card: card})
		}
		model := f.model(card.Model)
		if tile.InService && card.State != "drained" {
			model.Total++
		} else {
			model.Unusable++
		}
		if tile.Free.CPUs > 0 && card.State == "free" {
			model.Free++
			model.nodes = slices.Compact(append(model.nodes, tile.Name))
		}
		if tile.Free.CPUs > 0 && card.State == "shared" {
			model.Shares += card.Free
		}
	}
}

func (f *Front) model(name string) *Model {
	i := slices.IndexFunc(f.Models, func(model *Model) bool { return model.Name == name })
	if i < 0 {
		i = len(f.Models)
		f.Models = append(f.Models, &Model{Name: name})
	}
	return f.Models[i]
}

// addTimeline leaves out the waiting jobs that have no planned start.
func (f *Front) addTimeline() {
	var rows []Row
	var bookings []chart.Booking
	for _, row := range f.Queue.Rows {
		booking := chart.Booking{Start: row.Started, Limit: time.Duration(row.TimeLimit) * time.Second}
		if row.State == job.Pending {
			booking.Start = row.ExpectedStart
			booking.IsPlanned = true
			booking.IsDeferred = row.Reason == sched.BeginTime
		}
		if !booking.Start.IsZero() {
			rows = append(rows, row)
			bookings = append(bookings, booking)
		}
	}
	f.Timeline = chart.NewTimeline(bookings, f.Now)
	for i, bar := range f.Timeline.Bars {
		f.Bars = append(f.Bars, TimelineBar{Bar: bar, Row: rows[i]})
	}
}

// CPUBar is the part of the CPUs in service that no job could get now.
func (f *Front) CPUBar() Bar {
	return barOf(float64(f.InService.CPUs-f.Free.CPUs), float64(f.InService.CPUs))
}

// MemoryBar is the same for memory.
func (f *Front) MemoryBar() Bar {
	return barOf(float64(f.InService.Memory-f.Free.Memory), float64(f.InService.Memory))
}

// Bar is the same for the model's cards.
func (m *Model) Bar() Bar { return barOf(float64(m.Total-m.Free), float64(m.Total)) }
