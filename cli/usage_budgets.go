package cli

// This file has the part of `skerry usage` that says what is left of each budget.

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"skerry/node/api"
	"skerry/sched"
)

// budgetLine is one resource of one account's budget, in the present period. Its json names are a contract with users'
// programs.
type budgetLine struct {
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

// readBudgets returns those of the named accounts, or of all.
func readBudgets(ctx context.Context, accounts []string) ([]budgetLine, error) {
	budgets, err := api.Budgets.Do(ctx, api.Local(), api.None{})
	if leaderLacksCall := api.Is(err, api.Invalid); leaderLacksCall {
		return nil, nil
	}
	var lines []budgetLine
	for _, b := range budgets {
		if len(accounts) > 0 && !slices.Contains(accounts, b.Account) {
			continue
		}
		add := func(resource string, most *float64, used, promised float64) {
			if most == nil {
				return
			}
			lines = append(lines, budgetLine{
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
	return lines, err
}

func writeBudgets(w io.Writer, lines []budgetLine) error {
	if len(lines) == 0 {
		return nil
	}
	const columnGap = 2
	fmt.Fprint(w, "\nBudgets, with what running jobs may still take as PROMISED\n\n")
	table := tabwriter.NewWriter(w, 0, 0, columnGap, ' ', 0)
	fmt.Fprintln(table, "ACCOUNT\tOF\t    BUDGET\t      USED\t  PROMISED\t      LEFT\tPER\tRENEWED")
	for _, l := range lines {
		resource := strings.ToUpper(strings.TrimSuffix(l.Resource, "_hours")) + "-hours"
		fmt.Fprintf(table, "%s\t%s\t%10.2f\t%10.2f\t%10.2f\t%10.2f\t%s\t%s\n",
			l.Account, resource, l.Budget, l.Used, l.Promised, l.Left, l.Per, l.End.Format("2006-01-02 15:04"))
	}
	return table.Flush()
}
