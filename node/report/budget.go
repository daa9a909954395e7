package report

import (
	"slices"
	"time"

	"skerry/sched"
)

// Budget is one resource of one account's budget, in the present period. Its json names are a contract with users'
// programs.
type Budget struct {
	Account  string       `json:"account"`
	Resource string       `json:"resource"` // It is the key of the file: cpu_hours or gpu_hours.
	Per      sched.Period `json:"per"`
	Start    time.Time    `json:"start"`
	End      time.Time    `json:"end"`

	Budget float64 `json:"budget"`
	Used   float64 `json:"used"`
	// Promised is what the running jobs may still take.
	Promised float64 `json:"promised"`
	Left     float64 `json:"left"`
}

// Budgets describes those of the named accounts, or of all.
func Budgets(budgets []sched.BudgetUse, accounts []string) []Budget {
	var lines []Budget
	for _, b := range budgets {
		if len(accounts) > 0 && !slices.Contains(accounts, b.Account) {
			continue
		}
		add := func(resource string, most *float64, used, promised float64) {
			if most == nil {
				return
			}
			lines = append(lines, Budget{
				Account:  b.Account,
				Resource: resource,
				Per:      b.Budget.Per,
				Start:    b.Start.Local(),
				End:      b.End.Local(),
				Budget:   *most,
				Used:     used,
				Promised: promised,
				Left:     max(0, *most-used-promised),
			})
		}
		add("gpu_hours", b.Budget.GPUHours, b.Used.GPU, b.Promised.GPU)
		add("cpu_hours", b.Budget.CPUHours, b.Used.CPU, b.Promised.CPU)
	}
	return lines
}
