package usage

// This file sums runs by user, account and the like, for sreport and `skerry usage`.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
	"unique"

	"skerry/job"
)

// Dimension is something by which usage is summed. Its text is the word that `skerry usage --by` takes.
type Dimension string

// These are the dimensions. A run has one name in each of the first four, and may be split over the last two.
const (
	User      Dimension = "user"
	Account   Dimension = "account"
	Group     Dimension = "group"
	Partition Dimension = "partition"
	GPU       Dimension = "gpu"
	Month     Dimension = "month"
)

// Dimensions lists every dimension.
func Dimensions() []Dimension { return []Dimension{User, Account, Group, Partition, GPU, Month} }

// Key is what the runs on one line have in common. Only the fields of the chosen dimensions are set.
type Key struct {
	User      string
	Account   string
	Group     string // This is the job's primary group.
	Partition string
	GPU       string // This is a model, or empty for the runs that had no GPU.
	Month     string // It is written as 2027-01.
}

// Name returns the key's field for a dimension.
func (k Key) Name(dimension Dimension) string {
	switch dimension {
	case User:
		return k.User
	case Account:
		return k.Account
	case Group:
		return k.Group
	case Partition:
		return k.Partition
	case GPU:
		return k.GPU
	}
	return k.Month
}

// Line is the total of the runs, or parts of runs, that have one key.
type Line struct {
	Key Key
	Total
}

// ByUser names a run after its owner, by number if the name is not known.
func ByUser(j *job.Job) string {
	return cmp.Or(j.User.Name, strconv.FormatUint(uint64(j.User.UID), 10))
}

// ByAccount names a run after its account, which may be empty.
func ByAccount(j *job.Job) string {
	return j.Request.Account
}

// Accumulator sums runs that arrive in batches. It keeps only a few numbers of each run, so the jobs of a long history
// need not all be in memory at once.
type Accumulator struct {
	period Period
	by     []Dimension
	zone   *time.Location // Months are those of this zone.
	byRun  map[job.Run][]runPart
}

// runPart is what one run adds to one line. Many runs have the same key, so they share it.
type runPart struct {
	key   unique.Handle[Key]
	total Total
}

// NewAccumulator starts a sum over the period, with a line for each combination of names in the dimensions.
func NewAccumulator(period Period, by []Dimension, zone *time.Location) *Accumulator {
	return &Accumulator{period: period, by: by, zone: zone, byRun: map[job.Run][]runPart{}}
}

// Add counts runs. A run that was added before is replaced, because history repeats a row that it has corrected.
func (a *Accumulator) Add(runs []*job.Job, now time.Time) {
	for _, j := range runs {
		if parts := a.split(j, now); len(parts) > 0 {
			a.byRun[j.Run()] = parts
		} else {
			delete(a.byRun, j.Run())
		}
	}
}

// split returns a part for each line on which a run counts. It returns none for a run outside the period.
func (a *Accumulator) split(j *job.Job, now time.Time) []runPart {
	lines := []Line{{Total: Clip(j, a.period, now)}}
	if lines[0].Runs == 0 {
		return nil
	}
	if slices.Contains(a.by, Month) {
		lines = splitByMonth(j, a.period, a.zone, now)
	}
	if slices.Contains(a.by, GPU) {
		lines = splitByGPUModel(lines, j.Allocation)
	}
	parts := make([]runPart, len(lines))
	for i, line := range lines {
		parts[i] = runPart{key: unique.Make(a.withNamesOf(j, line.Key)), total: line.Total}
	}
	return parts
}

// withNamesOf fills in the dimensions in which a whole run has one name.
func (a *Accumulator) withNamesOf(j *job.Job, key Key) Key {
	for _, dimension := range a.by {
		switch dimension {
		case User:
			key.User = ByUser(j)
		case Account:
			key.Account = ByAccount(j)
		case Group:
			key.Group = cmp.Or(j.User.Group, strconv.FormatUint(uint64(j.User.GID), 10))
		case Partition:
			key.Partition = j.Partition
		}
	}
	return key
}

// Sums returns the lines so far and their total. A run counts on each line that has a part of it, and once in the
// total.
//
// The lines are sorted by the first dimension, then by the second, and so on. Months go by the calendar, and in any
// other dimension the name with the most CPU-hours comes first.
func (a *Accumulator) Sums() (lines []Line, all Total) {
	totals := map[Key]Total{}
	// Adding in a fixed order keeps the last digits of the sums the same from one call to the next.
	for _, run := range slices.SortedFunc(maps.Keys(a.byRun), compareRuns) {
		for _, part := range a.byRun[run] {
			key := part.key.Value()
			totals[key] = totals[key].Plus(part.total)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(totals), a.compareNames) {
		lines = append(lines, Line{Key: key, Total: totals[key]})
		all = all.Plus(totals[key])
	}
	all.Runs = len(a.byRun)
	return largestFirst(lines, a.by), all
}

func (a *Accumulator) compareNames(x, y Key) int {
	for _, dimension := range a.by {
		if order := cmp.Compare(x.Name(dimension), y.Name(dimension)); order != 0 {
			return order
		}
	}
	return 0
}

// largestFirst takes lines that are sorted by their names, and returns them in the order that Sums describes.
func largestFirst(lines []Line, by []Dimension) []Line {
	if len(by) == 0 {
		return lines
	}
	// A block is the lines that have one name in the first dimension.
	type block struct {
		name     string
		lines    []Line
		cpuHours float64
	}
	var blocks []block
	for _, line := range lines {
		name := line.Key.Name(by[0])
		if len(blocks) == 0 || blocks[len(blocks)-1].name != name {
			blocks = append(blocks, block{name: name})
		}
		last := &blocks[len(blocks)-1]
		last.lines = append(last.lines, line)
		last.cpuHours += line.CPUHours
	}
	if by[0] != Month {
		slices.SortStableFunc(blocks, func(x, y block) int { return cmp.Compare(y.cpuHours, x.cpuHours) })
	}
	var sorted []Line
	for _, b := range blocks {
		sorted = append(sorted, largestFirst(b.lines, by[1:])...)
	}
	return sorted
}

func compareRuns(a, b job.Run) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Attempt, b.Attempt))
}
