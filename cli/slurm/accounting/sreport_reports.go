package accounting

// This file lists the reports of sreport, and says which lines each has.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/cli/slurm/option"
	"skerry/job"
)

// reportKind is one of Slurm's reports.
type reportKind int

const (
	clusterUtilization reportKind = iota
	accountsWithUsers
	usersWithAccounts
	topUsers
)

// defaultTopCount is how many lines Slurm's TopUsage has without topcount=.
const defaultTopCount = 10

// parseReportKind reads the first two operands, such as "cluster Utilization".
func parseReportKind(operands []string) (reportKind, error) {
	var reports []option.Keyword[reportKind]
	switch {
	case len(operands) < 2:
	case option.IsKeyword(operands[0], "cluster", 2):
		reports = append(reports,
			option.Word("utilization", 2, clusterUtilization),
			option.Word("accountutilizationbyuser", 1, accountsWithUsers),
			option.Word("userutilizationbyaccount", 2, usersWithAccounts))
	case option.IsKeyword(operands[0], "user", 1):
		reports = append(reports, option.Word("topusage", 1, topUsers))
	}
	if reports != nil {
		if kind, found := option.FindKeyword(operands[1], reports...); found {
			return kind, nil
		}
	}
	return 0, errors.New("the reports are: cluster Utilization, cluster AccountUtilizationByUser, " +
		"cluster UserUtilizationByAccount and user TopUsage; skerry usage has more")
}

func (o *sreportOptions) title() string {
	switch o.report {
	case accountsWithUsers:
		return "Cluster/Account/User Utilization"
	case usersWithAccounts:
		return "Cluster/User/Account Utilization"
	case topUsers:
		return fmt.Sprintf("Top %d Users", o.topCount)
	}
	return "Cluster Utilization"
}

func (o *sreportOptions) defaultColumns() string {
	payer := "Cluster,Login,Proper,Account"
	if o.report == accountsWithUsers {
		payer = "Cluster,Account,Login,Proper"
	}
	namesResources := len(o.resources) > 0
	switch {
	case o.report == clusterUtilization && namesResources:
		return "Cluster,TresName,Allocated,Down,PlannedDown,Idle,Planned,Reported"
	case o.report == clusterUtilization:
		return "Cluster,Allocated,Down,PlannedDown,Idle,Planned,Reported"
	case namesResources:
		return payer + ",TresName,Used"
	}
	return payer + ",Used,Energy"
}

// lines picks the report's own from a result of periodUsage.subtotals. Users go by how much of a resource they had.
func (o *sreportOptions) lines(all []subtotal, rankedBy reportedResource) []subtotal {
	switch {
	case o.report == clusterUtilization:
		return all[:1]
	case o.report == accountsWithUsers && len(o.filter.Accounts) > 0:
		return all[1:] // The sum of some accounts is not that of the cluster.
	case o.report == accountsWithUsers:
		return all
	}
	users := slices.DeleteFunc(all, func(s subtotal) bool { return s.user == "" })
	if o.report == topUsers && o.joinsAccounts {
		users = withAccountsJoined(users)
	}
	slices.SortStableFunc(users, func(a, b subtotal) int {
		return cmp.Compare(rankedBy.hoursIn(b.Total), rankedBy.hoursIn(a.Total))
	})
	if o.report == topUsers {
		return users[:min(len(users), o.topCount)]
	}
	return users
}

// withAccountsJoined gives each user one line, which names all of their accounts.
func withAccountsJoined(lines []subtotal) (joined []subtotal) {
	indexes := map[string]int{}
	for _, line := range lines {
		line.account = cmp.Or(line.account, job.RootAccount)
		at, known := indexes[line.user]
		if !known {
			indexes[line.user] = len(joined)
			joined = append(joined, line)
			continue
		}
		joined[at].account += ", " + line.account
		joined[at].Total = joined[at].Plus(line.Total)
	}
	return joined
}
