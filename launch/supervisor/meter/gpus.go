package meter

// This file turns readings of whole cards into the usage of a run and of its steps. The daemon takes the readings.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

// maxGPUReadingGap is the most time that one reading stands for. After a longer gap, as while the daemon was stopped,
// the rest counts as neither busy nor idle.
const maxGPUReadingGap = 15 * time.Second

// CardUse is what a run is doing on one card.
type CardUse struct {
	// PIDs lists its processes there, Memory is their sum, and Largest names the one that has the most.
	PIDs    []int
	Memory  job.Bytes
	Largest string
	// These are as in contract.RunOnGPU.
	Load       int
	PeakMemory job.Bytes
	Idle       time.Duration
}

// ObserveGPU takes a reading of the run's card with this number.
func (r *Run) ObserveGPU(number int, reading *contract.GPUReading) CardUse {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return CardUse{}
	}
	status := r.config.Status()
	var pids []int
	if len(reading.Processes) > 0 {
		pids = r.config.Group.Processes()
	}
	span := r.gpus.sinceLastReading(number, status.Elapsed)
	use := r.gpus.add(number, reading, pids, span)
	for _, s := range status.Steps {
		if s.finished || !slices.Contains(s.config.GPUs, number) {
			continue
		}
		var stepPIDs []int
		if len(use.PIDs) > 0 {
			stepPIDs = s.config.Group.Processes()
		}
		s.gpus.add(number, reading, stepPIDs, span)
		s.usage.GPU = s.gpus.usage
	}
	return use
}

// gpuGauge adds up the readings of the cards of one run or step.
type gpuGauge struct {
	usage job.GPUUsage
	cards map[int]cardGauge // These go by the cards' numbers.
}

type cardGauge struct {
	readAt time.Duration // It is on the run's clock.
	memory job.Bytes
	peak   job.Bytes
	idle   time.Duration
}

// sinceLastReading notes the time of a reading, and returns the time that it stands for.
func (g *gpuGauge) sinceLastReading(number int, now time.Duration) time.Duration {
	card := g.cards[number]
	span := min(max(0, now-card.readAt), maxGPUReadingGap)
	card.readAt = now
	g.set(number, card)
	return span
}

func (g *gpuGauge) set(number int, card cardGauge) {
	if g.cards == nil {
		g.cards = map[int]cardGauge{}
	}
	g.cards[number] = card
}

// add takes a reading that stands for span, and the processes of the run or step.
//
// A card's load counts only while one of those may be on it. Otherwise it is a neighbour's, or no load at all: some
// drivers give 100% for a card that they have only just woken. In doubt a card is not idle, since a job may be ended
// for that.
func (g *gpuGauge) add(number int, reading *contract.GPUReading, pids []int, span time.Duration) CardUse {
	use := processesOn(reading, pids)
	present := len(use.PIDs) > 0 || reading.Opaque
	card := g.cards[number]
	loadMayBeOwn := present && (reading.Load == nil || *reading.Load > 0)
	if loadMayBeOwn || use.Memory != card.memory {
		card.idle = 0
	} else {
		card.idle += span
	}
	card.memory = use.Memory
	card.peak = max(card.peak, use.Memory)
	g.set(number, card)

	if reading.Load != nil {
		g.usage.Watched += span
		if present {
			use.Load = *reading.Load
		}
	}
	g.usage.Busy += span * time.Duration(use.Load) / 100
	g.usage.PeakMemory = max(g.usage.PeakMemory, use.Memory)
	g.usage.Memory = 0
	for _, each := range g.cards {
		g.usage.Memory = max(g.usage.Memory, each.memory)
	}
	use.PeakMemory = card.peak
	use.Idle = card.idle
	return use
}

// processesOn picks some processes out of a reading.
func processesOn(reading *contract.GPUReading, pids []int) (use CardUse) {
	largest := job.Bytes(-1)
	for _, process := range reading.Processes {
		if !slices.Contains(pids, process.PID) {
			continue
		}
		use.PIDs = append(use.PIDs, process.PID)
		use.Memory += process.Memory
		if process.Memory > largest {
			largest = process.Memory
			use.Largest = process.Name
		}
	}
	return use
}
