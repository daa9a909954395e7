package sched

// A budget never stops a running job. Instead a job starts only if all of its time limit fits in what is left, and
// counts with all of that until it ends. The ledger then has what it really took, in each month that it ran in.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"skerry/job"
)

// Budget is the most that an account's jobs may be allocated in each period. An amount that is nil is not bounded.
type Budget struct {
	CPUHours *float64 `json:"cpu_hours,omitzero"`
	GPUHours *float64 `json:"gpu_hours,omitzero"`
	Per      Period   `json:"per"`
}

// Period is a part of the calendar in UTC, which all nodes agree on whatever their time zones.
type Period string

// The periods.
const (
	Month   Period = "month"
	Quarter Period = "quarter"
	Year    Period = "year"
)

const monthsInYear = 12

// around returns the start and the end of the period that a moment lies in.
func (p Period) around(moment time.Time) (start, end time.Time) {
	months := 1
	switch p {
	case Quarter:
		months = 3
	case Year:
		months = monthsInYear
	}
	year, month, _ := moment.UTC().Date()
	month -= (month - time.January) % time.Month(months)
	start = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return start, start.AddDate(0, months, 0)
}

// Hours is CPUs and GPUs, each times the hours for which they are allocated. A share counts as its fraction of a GPU.
type Hours struct {
	CPU float64 `json:"cpu,omitzero"`
	GPU float64 `json:"gpu,omitzero"`
}

// hoursOf is what an amount comes to over some time. The conversions keep the compiler from fusing a product with
// a later sum, which would give the ledger other bits on some processors.
func hoursOf(amount *job.Amount, length time.Duration) Hours {
	hours := float64(length) / float64(time.Hour)
	gpus := float64(amount.Of(job.GPU)) / job.WholeGPU
	return Hours{CPU: float64(float64(amount.CPUs) * hours), GPU: float64(gpus * hours)}
}

func (h Hours) plus(more Hours) Hours { return Hours{CPU: h.CPU + more.CPU, GPU: h.GPU + more.GPU} }

// Spending is what one account's ended runs took in each of the last twelve months, oldest first.
type Spending struct {
	Account string       `json:"account"`
	Months  []MonthlyUse `json:"months"`
}

// MonthlyUse is what was allocated in the month that begins at Start.
type MonthlyUse struct {
	Start time.Time `json:"start"`
	Hours Hours     `json:"hours"`
}

// hoursWithin is what a run that lasts until some moment has had between two others.
// Its suspensions are taken to be spread evenly, as they are in reports of usage.
func hoursWithin(j *job.Job, until, from, to time.Time) Hours {
	whole := until.Sub(j.Started)
	inside := min(whole, to.Sub(j.Started)) - max(0, from.Sub(j.Started))
	if inside <= 0 {
		return Hours{}
	}
	held := j.Allocation.Total()
	return hoursOf(&held, time.Duration(float64(j.Elapsed(until))*(float64(inside)/float64(whole))))
}

// withSpending returns a new list, in which an ended run is added to its account. That is in the order of the names.
func withSpending(all []*Spending, j *job.Job) []*Spending {
	thisMonth, _ := Month.around(j.Ended)
	firstKept := thisMonth.AddDate(0, 1-monthsInYear, 0)
	at, found := slices.BinarySearchFunc(all, j.Request.Account, bySpender)
	all = slices.Clone(all)
	if !found {
		all = slices.Insert(all, at, &Spending{})
	}
	months := slices.Clone(all[at].Months)
	for start := firstKept; !start.After(thisMonth); start = start.AddDate(0, 1, 0) {
		if hours := hoursWithin(j, j.Ended, start, start.AddDate(0, 1, 0)); hours != (Hours{}) {
			months = withMonthlyUse(months, MonthlyUse{Start: start, Hours: hours})
		}
	}
	isOld := func(m MonthlyUse) bool { return m.Start.Before(firstKept) }
	all[at] = &Spending{Account: j.Request.Account, Months: slices.DeleteFunc(months, isOld)}
	isUnused := func(s *Spending) bool { return len(s.Months) == 0 || isOld(s.Months[len(s.Months)-1]) }
	return slices.DeleteFunc(all, isUnused)
}

func bySpender(s *Spending, account string) int { return cmp.Compare(s.Account, account) }

func withMonthlyUse(months []MonthlyUse, use MonthlyUse) []MonthlyUse {
	at, found := slices.BinarySearchFunc(months, use, func(a, b MonthlyUse) int { return a.Start.Compare(b.Start) })
	if !found {
		return slices.Insert(months, at, use)
	}
	months[at].Hours = months[at].Hours.plus(use.Hours)
	return months
}

// BudgetUse is how an account's budget stands in the present period.
type BudgetUse struct {
	Account string    `json:"account"`
	Budget  Budget    `json:"budget"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	// Used is what its jobs have had so far, and Promised is what those that run may still take.
	Used     Hours `json:"used"`
	Promised Hours `json:"promised"`

	// planned is what the jobs with planned starts will take. The account's other jobs must leave them that.
	planned Hours
}

// newBudgetUse counts an account's ended runs. It returns nil if the account is nil or has no budget.
func newBudgetUse(now time.Time, account *Account, ledger Ledger) *BudgetUse {
	if account == nil || account.Budget == nil {
		return nil
	}
	b := &BudgetUse{Account: account.Name, Budget: *account.Budget}
	b.Start, b.End = b.Budget.Per.around(now)
	if at, found := slices.BinarySearchFunc(ledger.Spending, account.Name, bySpender); found {
		for _, month := range ledger.Spending[at].Months {
			if !month.Start.Before(b.Start) && month.Start.Before(b.End) {
				b.Used = b.Used.plus(month.Hours)
			}
		}
	}
	return b
}

// Budgets lists how each budget stands, in the order of the file.
func Budgets(now time.Time, s Snapshot) []BudgetUse {
	var budgets []BudgetUse
	indexes := map[string]int{}
	for i := range s.Cluster.accounts.all {
		if b := newBudgetUse(now, &s.Cluster.accounts.all[i], s.Ledger); b != nil {
			indexes[b.Account] = len(budgets)
			budgets = append(budgets, *b)
		}
	}
	for _, j := range s.Running {
		if i, found := indexes[j.Request.Account]; found {
			budgets[i].countRunning(now, j)
		}
	}
	return budgets
}

// countRunning adds a job of a snapshot's Running, unless the ledger has it already.
func (b *BudgetUse) countRunning(now time.Time, j *job.Job) {
	if b == nil || !j.State.Active() {
		return
	}
	if !j.Ended.IsZero() {
		b.Used = b.Used.plus(hoursWithin(j, j.Ended, b.Start, b.End))
		return
	}
	b.Used = b.Used.plus(hoursWithin(j, now, b.Start, b.End))
	left := max(0, j.TimeLimit-j.Elapsed(now))
	if j.TimeLimit == 0 { // It began before there was a budget, or an admin has lifted its limit.
		left = b.End.Sub(now)
	}
	held := j.Allocation.Total()
	b.Promised = b.Promised.plus(hoursOf(&held, left))
}

// budgetLine is one resource of a budget, beside what a job would take of it.
type budgetLine struct {
	resource                     job.Resource
	most, used, promised, wanted float64
}

func (l *budgetLine) left() float64 { return max(0, l.most-l.used-l.promised) }

// exceeded finds the first resource of which too little is left for some hours more, or returns nil.
func (b *BudgetUse) exceeded(wanted, alsoPromised Hours) *budgetLine {
	if b == nil {
		return nil
	}
	promised := b.Promised.plus(alsoPromised)
	line := func(resource job.Resource, most *float64, of func(Hours) float64) *budgetLine {
		const rounding = 1e-9 // Hours that fit exactly must not fail by their last bits.
		if most == nil || of(wanted) == 0 || of(b.Used)+of(promised)+of(wanted) <= *most*(1+rounding) {
			return nil
		}
		return &budgetLine{
			resource: resource,
			most:     *most,
			used:     of(b.Used),
			promised: of(promised),
			wanted:   of(wanted),
		}
	}
	return cmp.Or(
		line(job.GPU, b.Budget.GPUHours, func(h Hours) float64 { return h.GPU }),
		line(job.CPU, b.Budget.CPUHours, func(h Hours) float64 { return h.CPU }),
	)
}

func (l *budgetLine) reason() job.Reason {
	if l.resource == job.GPU {
		return GPUBudget
	}
	return CPUBudget
}

// text writes some hours of the line's resource for a sentence.
func (l *budgetLine) text(hours float64) string {
	if l.resource == job.GPU {
		return HoursText(hours) + " GPU-hours"
	}
	return HoursText(hours) + " CPU-hours"
}

// HoursText writes hours to a hundredth, or to a ten-thousandth if they are fewer than one.
func HoursText(hours float64) string {
	parts := 100.0
	if hours < 1 {
		parts = 10_000
	}
	return strconv.FormatFloat(math.Round(hours*parts)/parts, 'f', -1, 64)
}

// whyNeverFits refuses a job that is too large for the whole of a period's budget.
func (b *BudgetUse) whyNeverFits(line *budgetLine, limit time.Duration) error {
	budget := fmt.Sprintf("account %s has %s for each %s", b.Account, line.text(line.most), b.Budget.Per)
	if limit == never {
		return fmt.Errorf("the job has no time limit, but %s; give it a --time", budget)
	}
	return fmt.Errorf("the job may take %s, but %s; lower --time, or %s",
		line.text(line.wanted), budget, optionFor(line.resource))
}

// Extend counts more time for a running job of this account. It refuses what does not fit in the budget.
func (b *BudgetUse) Extend(j *job.Job, more time.Duration) error {
	held := j.Allocation.Total()
	wanted := hoursOf(&held, more)
	if line := b.exceeded(wanted, Hours{}); line != nil {
		return fmt.Errorf("job %s would take %s more, but account %s has %s left this %s; extend it by less",
			j.Label(), line.text(line.wanted), b.Account, line.text(line.left()), b.Budget.Per)
	}
	b.Promised = b.Promised.plus(wanted)
	return nil
}
