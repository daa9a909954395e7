package page

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/usage"
	"skerry/node/web/chart"
)

const (
	// maxLayers is how many users have a colour of their own in the chart of months. One more is for all the others.
	maxLayers = 5
	// maxRanked is how many users or accounts are listed. The CSV has them all.
	maxRanked = 25
)

// UsageQuery is what the page of usage was asked for.
type UsageQuery struct {
	Periods Menu
	Measure Menu
	Period  api.Period
}

// ParseUsage reads the query of the page's address. Months are those of now's zone.
func ParseUsage(query url.Values, now time.Time) (q UsageQuery, err error) {
	q.Periods, err = Menu{Name: "period", Label: "Period", Choices: []Choice{
		{"12-months", "12 months"}, {"30-days", "30 days"}, {"7-days", "7 days"}, {"this-month", "this month"},
		{"last-month", "last month"}, {"this-year", "this year"}, {"last-year", "last year"},
	}}.choose(query.Get("period"))
	if err != nil {
		return q, err
	}
	q.Measure, err = Menu{Name: "of", Label: "Measure", Choices: []Choice{
		{"cpu", "CPU-hours"}, {"gpu", "GPU-hours"}, {"memory", "GiB-hours"},
	}}.choose(query.Get("of"))

	until := now.Truncate(time.Minute).Add(time.Minute) // Visitors can then share one reading.
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
	year := time.Date(now.Year(), time.January, 1, 0, 0, 0, 0, now.Location())
	q.Period = map[string]api.Period{
		"12-months":  {Since: month.AddDate(0, -11, 0), Until: until},
		"30-days":    {Since: until.AddDate(0, 0, -30), Until: until},
		"7-days":     {Since: until.AddDate(0, 0, -7), Until: until},
		"this-month": {Since: month, Until: until},
		"last-month": {Since: month.AddDate(0, -1, 0), Until: month},
		"this-year":  {Since: year, Until: until},
		"last-year":  {Since: year.AddDate(-1, 0, 0), Until: year},
	}[q.Periods.Chosen]
	return q, err
}

// Unit names the chosen measure.
func (q UsageQuery) Unit() string {
	i := slices.IndexFunc(q.Measure.Choices, func(choice Choice) bool { return choice.Value == q.Measure.Chosen })
	return q.Measure.Choices[i].Label
}

func (q UsageQuery) hoursOf(total usage.Total) float64 {
	switch q.Measure.Chosen {
	case "gpu":
		return total.GPUHours
	case "memory":
		return total.GiBHours
	}
	return total.CPUHours
}

// SumUsage adds up the leader's lines by some of user, account and month. The sums are sorted by their names.
func SumUsage(lines []api.UsageLine, by ...usage.Dimension) []usage.Line {
	totals := map[usage.Key]usage.Total{}
	for _, line := range lines {
		var key usage.Key
		if slices.Contains(by, usage.User) {
			key.User = line.User
		}
		if slices.Contains(by, usage.Account) {
			key.Account = line.Account
		}
		if slices.Contains(by, usage.Month) {
			key.Month = line.Month
		} else {
			line.Total.Runs -= line.Continued
		}
		totals[key] = totals[key].Plus(line.Total)
	}
	byNames := func(a, b usage.Key) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Month, b.Month))
	}
	var sums []usage.Line
	for _, key := range slices.SortedFunc(maps.Keys(totals), byNames) {
		sums = append(sums, usage.Line{Key: key, Total: totals[key]})
	}
	return sums
}

// Usage is the page of what was allocated in a period.
type Usage struct {
	UsageQuery
	Total    usage.Total
	Months   chart.Columns
	Layers   []string
	Rankings []Ranking
	Budgets  []Budget
}

// Ranking is the users or the accounts, with the largest first.
type Ranking struct {
	By       usage.Dimension
	Lines    []Ranked
	Unlisted int
}

// Ranked is one user or account.
type Ranked struct {
	usage.Total
	Name   string
	Amount float64
	Bar    Bar
}

// Budget is one with the bars of what is used, and of that and what is promised together.
type Budget struct {
	report.Budget
	Unit     string
	UsedBar  Bar
	TakenBar Bar
}

func (*Usage) heading() heading {
	return heading{Title: "Usage", Section: "usage", template: "usage.html"}
}

// NewUsage takes the lines of the query's period.
func NewUsage(query UsageQuery, lines []api.UsageLine, budgets []report.Budget) *Usage {
	u := &Usage{UsageQuery: query}
	for _, budget := range budgets {
		u.Budgets = append(u.Budgets, Budget{
			Budget:   budget,
			Unit:     map[string]string{"cpu_hours": "CPU-hours", "gpu_hours": "GPU-hours"}[budget.Resource],
			UsedBar:  barOf(budget.Used, budget.Budget),
			TakenBar: barOf(budget.Used+budget.Promised, budget.Budget),
		})
	}
	if len(lines) == 0 {
		return u
	}
	u.Total = SumUsage(lines)[0].Total
	users := u.rank(lines, usage.User)
	u.Rankings = []Ranking{users, u.rank(lines, usage.Account)}
	u.addMonths(lines, users.Lines)
	return u
}

func (u *Usage) rank(lines []api.UsageLine, by usage.Dimension) Ranking {
	var all []Ranked
	for _, sum := range SumUsage(lines, by) {
		all = append(all, Ranked{Total: sum.Total, Name: sum.Key.Name(by), Amount: u.hoursOf(sum.Total)})
	}
	slices.SortStableFunc(all, func(a, b Ranked) int { return cmp.Compare(b.Amount, a.Amount) })
	for i := range all {
		all[i].Bar = barOf(all[i].Amount, all[0].Amount)
	}
	return Ranking{By: by, Lines: all[:min(len(all), maxRanked)], Unlisted: max(0, len(all)-maxRanked)}
}

func (u *Usage) addMonths(lines []api.UsageLine, users []Ranked) {
	for _, user := range users[:min(len(users), maxLayers)] {
		u.Layers = append(u.Layers, user.Name)
	}
	byMonth := map[string][]float64{}
	for _, line := range lines {
		if byMonth[line.Month] == nil {
			byMonth[line.Month] = make([]float64, maxLayers+1)
		}
		layer := slices.Index(u.Layers, line.User)
		if layer < 0 {
			layer = maxLayers
		}
		byMonth[line.Month][layer] += u.hoursOf(line.Total)
	}
	if len(users) > maxLayers {
		u.Layers = append(u.Layers, "others")
	}

	var labels []string
	var amounts [][]float64
	for month := u.Period.Since; month.Before(u.Period.Until); month = usage.StartOfNextMonth(month) {
		labels = append(labels, month.Format("Jan"))
		amounts = append(amounts, byMonth[month.Format("2006-01")])
	}
	u.Months = chart.NewColumns(labels, amounts, formatShort)
}

// formatShort keeps an amount narrow enough for a chart's margin.
func formatShort(amount float64) string {
	const million = 1e6
	if amount >= million {
		return formatAmount(amount/million) + " M"
	}
	return formatAmount(amount)
}
