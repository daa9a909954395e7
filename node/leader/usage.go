package leader

// This file sums up runs for the web page: by user, account and month, and for one node over time.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/usage"
)

func (c *Core) sumUsage(now time.Time, call *activeCall, period *api.Period) {
	if err := checkPeriod(*period); err != nil {
		call.fail(err)
		return
	}
	sums := newUsageSums(*period, time.Local)
	c.replyWithSum(now, call, *period, sums.add, func() any { return sums.lines() })
}

func (c *Core) sumNodeUse(now time.Time, call *activeCall, request *api.NodePeriod) {
	if err := checkPeriod(request.Period); err != nil {
		call.fail(err)
		return
	}
	use := newNodeUse(*request)
	c.replyWithSum(now, call, request.Period, use.add, func() any { return use.slots })
}

func checkPeriod(period api.Period) *api.Error {
	const lastYear = 2200 // Times in nanoseconds reach a little further.
	length := period.Until.Sub(period.Since)
	if length < time.Minute || length > api.MaxPeriod || period.Since.Unix() < 0 || period.Until.Year() > lastYear {
		return invalid("a period must lie between the years 1970 and %d, and last from a minute to 20 years", lastYear)
	}
	return nil
}

// span is a time from start to end, in Unix nanoseconds.
type span struct {
	start int64
	end   int64
}

func (s span) overlap(other span) int64 {
	return max(0, min(s.end, other.end)-max(s.start, other.start))
}

// replyWithSum gives add each run that has a part of a period, whether or not it has ended, and replies with result.
func (c *Core) replyWithSum(
	now time.Time, call *activeCall, period api.Period, add func(*history.Summary, span), result func() any,
) {
	booked := c.state.Booked()
	whole := span{start: period.Since.UnixNano(), end: period.Until.UnixNano()}
	addIfInside := func(summary *history.Summary) {
		run := span{start: summary.Started, end: cmp.Or(summary.Ended, now.UnixNano())}
		if run.start != 0 && run.start < whole.end && run.end >= whole.start {
			add(summary, run)
		}
	}
	call.Respond(func(store History) protocol.Reply {
		// A run that has reached history since the state's list was taken counts once, as running.
		startOfRunning := map[job.ID]int64{}
		for _, j := range booked {
			if !j.State.Ended() {
				summary := history.SummaryOf(j, now)
				startOfRunning[j.ID] = summary.Started
				addIfInside(&summary)
			}
		}
		visit := func(summary *history.Summary, _ func() (*job.Job, error)) (bool, error) {
			if summary.Started != startOfRunning[summary.ID] {
				addIfInside(summary)
			}
			return true, nil
		}
		if err := scanHistory(store, history.Scan{Since: period.Since, Visit: visit}); err != nil {
			return failure(err)
		}
		return call.encode(result())
	})
}

// usageSums splits runs among months as usage.Accumulator does, and keeps nothing of each run.
type usageSums struct {
	// months has the parts of the period, and names says which months they are.
	months   []span
	names    []string
	byMember map[member][]monthSum
}

type member struct {
	user    string
	account string
}

type monthSum struct {
	total     usage.Total
	continued int
}

func newUsageSums(period api.Period, zone *time.Location) *usageSums {
	s := &usageSums{byMember: map[member][]monthSum{}}
	for start := period.Since.In(zone); start.Before(period.Until); start = usage.StartOfNextMonth(start) {
		end := min(usage.StartOfNextMonth(start).UnixNano(), period.Until.UnixNano())
		s.months = append(s.months, span{start: start.UnixNano(), end: end})
		s.names = append(s.names, start.Format("2006-01"))
	}
	return s
}

func (s *usageSums) add(summary *history.Summary, run span) {
	key := member{user: summary.User, account: summary.Account}
	sums := s.byMember[key]
	if sums == nil {
		sums = make([]monthSum, len(s.months))
		s.byMember[key] = sums
	}
	first := len(s.months) - 1
	for first > 0 && s.months[first].start > run.start {
		first--
	}
	for i := first; i == first || i < len(s.months) && s.months[i].start < run.end; i++ {
		fraction := float64(s.months[i].overlap(run)) / float64(max(1, run.end-run.start))
		sums[i].total.AddPart(&summary.Hours, fraction, summary.Ended != 0)
		if i > first {
			sums[i].continued++
		}
	}
}

func (s *usageSums) lines() []api.UsageLine {
	var lines []api.UsageLine
	for key, sums := range s.byMember {
		for i, sum := range sums {
			if sum.total.Runs > 0 {
				lines = append(lines, api.UsageLine{
					User:      key.user,
					Account:   key.account,
					Month:     s.names[i],
					Total:     sum.total,
					Continued: sum.continued,
				})
			}
		}
	}
	slices.SortFunc(lines, func(a, b api.UsageLine) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account))
	})
	return lines
}

// nodeUse spreads what runs had of one node over the slots of a period.
type nodeUse struct {
	node       string
	start      int64
	slotLength int64
	slots      []api.Booked
}

func newNodeUse(request api.NodePeriod) *nodeUse {
	return &nodeUse{
		node:       request.Node,
		start:      request.Period.Since.UnixNano(),
		slotLength: int64(request.Period.Until.Sub(request.Period.Since)) / api.NodeUseSlots,
		slots:      make([]api.Booked, api.NodeUseSlots),
	}
}

func (u *nodeUse) add(summary *history.Summary, run span) {
	if !summary.RanOn(u.node) {
		return
	}
	cpus, gpuParts, memory := summary.BookedOn(u.node)
	first := max(0, (run.start-u.start)/u.slotLength)
	last := min(api.NodeUseSlots-1, (run.end-u.start)/u.slotLength)
	for i := first; i <= last; i++ {
		slot := span{start: u.start + i*u.slotLength, end: u.start + (i+1)*u.slotLength}
		fraction := float64(slot.overlap(run)) / float64(u.slotLength)
		u.slots[i].CPUs += fraction * float64(cpus)
		u.slots[i].GPUs += fraction * float64(gpuParts) / job.WholeGPU
		u.slots[i].Memory += fraction * float64(memory)
	}
}
