package accounting

// This file makes sacctmgr's rows for users, accounts and the associations between them.

import (
	"cmp"
	"slices"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/sched"
)

// indentKey is where a row keeps its indentation in a tree. It is the header of no column.
const indentKey = " "

// listUsers has a row for each user or, with their associations, for each of those.
// Every name is a user, since none is registered.
func (l entityLister) listUsers() ([]entityRow, error) {
	rows, err := l.associationRows(slices.Concat(l.names, l.users), l.accounts)
	rows = slices.DeleteFunc(rows, func(row entityRow) bool { return row["User"] == "" })
	return l.groupedBy("User", rows), err
}

func (l entityLister) listAssociations() ([]entityRow, error) {
	return l.associationRows(slices.Concat(l.names, l.users), l.accounts)
}

// listAccounts lists none while an account is only a label.
func (l entityLister) listAccounts() ([]entityRow, error) {
	rows, err := l.associationRows(l.users, slices.Concat(l.names, l.accounts))
	rows = slices.DeleteFunc(rows, func(row entityRow) bool { return row["Account"] == "" })
	return l.groupedBy("Account", rows), err
}

// groupedBy sorts rows by a column. Unless associations were asked for, it keeps only the first for each value.
func (l entityLister) groupedBy(header string, rows []entityRow) []entityRow {
	slices.SortStableFunc(rows, func(a, b entityRow) int { return cmp.Compare(a[header], b[header]) })
	for _, row := range rows {
		row["Name"] = row[header]
	}
	if l.withAssociations {
		return rows
	}
	return slices.CompactFunc(rows, func(a, b entityRow) bool { return a[header] == b[header] })
}

// associationRows lists those of some users in some accounts. An empty list stands for all.
func (l entityLister) associationRows(users, accounts []string) (rows []entityRow, err error) {
	all, _, err := query.Associations(l.inv, users)
	hasAccounts := len(l.cluster.Settings.Policy.Accounts) > 0
	defaults := defaultAccounts(l.cluster.Settings.Policy.Accounts, all)
	for _, a := range all {
		isWanted := query.Allows(users, a.User) && query.Allows(accounts, a.Account)
		if !hasAccounts { // Then each user may name any account, and the root account is not listed.
			isWanted = query.Allows(users, a.User) && a.User != ""
		}
		if isWanted {
			row := l.associationRow(a)
			row["Def Acct"] = defaults[a.User]
			rows = append(rows, row)
		}
	}
	return rows, err
}

// defaultAccounts gives each user the first of their accounts in the file.
func defaultAccounts(declared []sched.Account, all []*query.Association) map[string]string {
	placeOf := map[string]int{job.RootAccount: len(declared)}
	for i := range declared {
		placeOf[declared[i].Name] = i
	}
	defaults := map[string]string{}
	for _, a := range all {
		if earlier, found := defaults[a.User]; a.User != "" && (!found || placeOf[a.Account] < placeOf[earlier]) {
			defaults[a.User] = a.Account
		}
	}
	return defaults
}

func (l entityLister) associationRow(a *query.Association) entityRow {
	row := entityRow{}
	switch {
	case a.User != "":
		row = l.userRow(a.User)
	case a.Declared != nil:
		row = accountRow(a.Declared)
	}
	row["Cluster"] = l.cluster.Settings.Cluster
	row["Share"] = format.Int(a.Shares)
	if a.Account == "" {
		return row
	}
	row[indentKey] = strings.Repeat(" ", a.Depth())
	row["Account"] = a.Account
	row["Descr"] = a.Account
	row["Org"] = a.Account
	row["QOS"] = job.DefaultQOS
	if a.Declared == nil {
		row["Descr"] = "default root account"
	}
	return row
}

func (l entityLister) userRow(name string) entityRow {
	policy := &l.cluster.Settings.Policy
	row := limitsRow(policy.UserLimits[name], policy.Limits)
	row["User"] = name
	row["Name"] = name
	row["GrpTRES"] = row["MaxTRESPU"] // An association's limit on all of its jobs is called GrpTRES.
	row["Admin"] = "None"
	if name == "root" {
		row["Admin"] = "Administrator"
	}
	return row
}

func accountRow(account *sched.Account) entityRow {
	limits := account.Limits
	row := entityRow{
		"ParentName": job.RootAccount,
		"GrpJobs":    limitText("", limits.RunningJobs),
		"GrpSubmit":  limitText("", limits.QueuedJobs),
		"GrpCPUs":    limitText("", limits.CPUs),
		"GrpMem":     memoryLimitText("", limits.Memory),
		"GrpTRES":    heldLimitsText(limits),
		"MaxNodes":   limitText("", limits.NodesPerJob),
		"MaxTRES":    limitText("node=", limits.NodesPerJob),
	}
	if budget := account.Budget; budget != nil {
		hours := hoursOfBudget(budget)
		row["GrpTRESMins"] = budgetMinutes(budget, hours)
		row["GrpCPUMins"] = strings.TrimPrefix(budgetMinutes(&sched.Budget{CPUHours: budget.CPUHours}, hours), "cpu=")
	}
	return row
}
