package cli

// This file has the part of `skerry usage` that says what is left of each budget.

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"skerry/node/api"
	"skerry/node/report"
)

// readBudgets returns those of the named accounts, or of all.
func readBudgets(ctx context.Context, accounts []string) ([]report.Budget, error) {
	budgets, err := api.Budgets.Do(ctx, api.Local(), api.None{})
	if leaderLacksCall := api.Is(err, api.Invalid); leaderLacksCall {
		return nil, nil
	}
	return report.Budgets(budgets, accounts), err
}

func writeBudgets(w io.Writer, lines []report.Budget) error {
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
