package accounting

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
)

// Sshare returns the command that lists the recent usage on which fair share is based.
func Sshare() command.Command {
	return command.Command{
		Name:    "sshare",
		Summary: "list the shares and the recent usage of accounts and users",
		Details: sshareDetails,
		Options: func() option.Table { return new(sshareOptions).table() },
		Run:     runSshare,
	}
}

func sshareDetails() string {
	return command.HelpFields("Fields", sshareFields()) +
		"Accounts get their shares in the config file, and each user has one.\n" +
		"RawUsage is in CPU-seconds, and fades with time. GrpTRESMins is the budget.\n"
}

// sshareOptions is all that sshare's options can say.
type sshareOptions struct {
	clusters   []string
	users      []string
	accounts   []string
	allUsers   bool
	usersOnly  bool
	long       bool
	columns    string
	style      tableStyle
	helpFormat bool
	json       bool
}

func (o *sshareOptions) table() option.Table {
	own := option.Table{
		option.Flag("-a --all", &o.allUsers, "List every user who has an account or recent usage, not just you."),
		option.Append("-u --users=NAMES", &o.users, parse.List, "List these users."),
		option.Flag("-U --Users", &o.usersOnly, "Leave out the lines of whole accounts."),
		option.Flag("-l --long", &o.long, "Print more columns."),
		option.Text("-o --format=FIELDS", &o.columns, "Columns, each NAME[%[-]WIDTH]."),
		option.Flag("-e --helpformat", &o.helpFormat, "List the fields."),
		option.Append("-A --accounts=NAMES", &o.accounts, parse.AccountFilter,
			"List only these accounts, if the cluster declares any."),
		option.Ignore("-m --partition", "Shares cover the whole cluster."),
	}
	common := command.QueryOptions("-h --help", &o.clusters).Replace(command.JSONOption(&o.json))
	return slices.Concat(common, o.style.options(), own)
}

func runSshare(inv *command.Invocation) error {
	var o sshareOptions
	if err := inv.ReadOptionsWithoutOperands(o.table()); err != nil {
		return err
	}
	if o.helpFormat {
		return inv.Print(sshareFields().HelpFormat())
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	rows, err := o.loadRows(inv)
	if err != nil {
		const statusOfNoAnswer = 255
		return query.NoAnswer(inv, err, "Couldn't get shares from controller", statusOfNoAnswer)
	}
	if o.json {
		return writeShareRows(document.ForCommand(inv), rows)
	}
	return printNonBlankRows(inv, sshareFields(), o.chosenColumns(), o.style, rows)
}

func (o *sshareOptions) loadRows(inv *command.Invocation) ([]shareRow, error) {
	associations, cluster, err := query.Associations(inv, nil)
	if err != nil {
		return nil, err
	}
	var budgets []sched.BudgetUse
	if len(cluster.Settings.Policy.Accounts) > 0 {
		budgets, err = api.Budgets.Do(inv.Ctx, inv.Client, api.None{})
		if err != nil {
			return nil, err
		}
	}
	return o.rows(&cluster.Settings, associations, budgets, inv.UID), nil
}

func (o *sshareOptions) chosenColumns() string {
	switch {
	case o.columns != "":
		return o.columns
	case o.long:
		return "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS," +
			"GrpTRESMins,TRESRunMins"
	}
	return "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
}

// shareRow is a line of sshare.
type shareRow struct {
	*query.Association
	cluster string
	// indent counts the rows above it in the tree that are listed too.
	indent int
	// budget is zero unless the row is that of a whole account which has one.
	budget sched.BudgetUse
}

// rows makes the lines of the accounts and the users that were asked for.
func (o *sshareOptions) rows(
	settings *config.Settings, all []*query.Association, budgets []sched.BudgetUse, callerUID uint32,
) (rows []shareRow) {
	picksAccounts := len(o.accounts) > 0 && len(settings.Policy.Accounts) > 0
	for _, a := range all {
		isCaller := len(o.users) == 0 && a.UID != nil && *a.UID == callerUID
		isWanted := o.allUsers || isCaller || slices.Contains(o.users, a.User)
		if a.User == "" {
			isWanted = !o.usersOnly
		}
		if !isWanted || picksAccounts && !slices.Contains(o.accounts, a.Account) {
			continue
		}
		row := shareRow{Association: a, cluster: settings.Cluster, indent: a.Depth()}
		switch {
		case o.usersOnly || a.Account == "":
			row.indent = 0
		case picksAccounts && a.Declared != nil && !slices.Contains(o.accounts, job.RootAccount):
			row.indent--
		}
		isOwn := func(b sched.BudgetUse) bool { return b.Account == a.Account && a.User == "" }
		if at := slices.IndexFunc(budgets, isOwn); at >= 0 {
			row.budget = budgets[at]
		}
		rows = append(rows, row)
	}
	return rows
}

// sshareFields is all that sshare can print.
func sshareFields() column.Fields[shareRow] {
	fraction := func(value float64) string { return format.Float(value, 6) }
	levelFairShare := func(r shareRow) string {
		if r.OfUsage == 0 {
			return "inf"
		}
		return fraction(r.LevelFairShare())
	}
	normShares := func(r shareRow) string {
		if r.Depth() == 0 { // Slurm's Fair Tree gives the whole cluster none.
			return fraction(0)
		}
		return fraction(r.OfShares)
	}
	fairShare := func(r shareRow) string {
		if r.User == "" {
			return ""
		}
		return fraction(r.FairShare)
	}
	ofBudget := func(name string, hoursOf func(sched.BudgetUse) sched.Hours) column.Field[shareRow] {
		return field(name, 30, func(r shareRow) string { return budgetMinutes(&r.budget.Budget, hoursOf(r.budget)) })
	}
	fixed := fixedField[shareRow]
	return column.Fields[shareRow]{
		field("Account", -20, func(r shareRow) string { return strings.Repeat(" ", r.indent) + r.Account }),
		field("Cluster", 10, func(r shareRow) string { return r.cluster }),
		field("RawUsage", 11, func(r shareRow) string { return format.Float(r.Usage, 0) }),
		field("EffectvUsage", 13, func(r shareRow) string { return fraction(r.OfUsage) }),
		field("User", 10, func(r shareRow) string { return r.User }),
		belowRootField("RawShares", 10, func(r shareRow) string { return format.Int(r.Shares) }),
		field("NormShares", 11, normShares),
		belowRootField("NormUsage", 11, func(r shareRow) string { return fraction(r.OfAllUsage) }),
		field("FairShare", 10, fairShare),
		belowRootField("LevelFS", 10, levelFairShare),
		fixed("ID", 6, ""),
		fixed("Partition", 12, ""),
		ofBudget("GrpTRESMins", func(b sched.BudgetUse) sched.Hours { return hoursOfBudget(&b.Budget) }),
		ofBudget("GrpTRESRaw", func(b sched.BudgetUse) sched.Hours { return b.Used }),
		ofBudget("TRESRunMins", func(b sched.BudgetUse) sched.Hours { return b.Promised }),
	}
}

// belowRootField makes a field that is empty on the line of the whole cluster.
func belowRootField(name string, width int, text func(shareRow) string) column.Field[shareRow] {
	return field(name, width, func(r shareRow) string {
		if r.Depth() == 0 {
			return ""
		}
		return text(r)
	})
}

func hoursOfBudget(budget *sched.Budget) sched.Hours {
	return sched.Hours{CPU: *cmp.Or(budget.CPUHours, new(0.0)), GPU: *cmp.Or(budget.GPUHours, new(0.0))}
}

// budgetMinutes writes hours as Slurm's minutes of the resources that a budget bounds: "cpu=600,gres/gpu=60".
func budgetMinutes(budget *sched.Budget, hours sched.Hours) string {
	var parts []string
	if budget.CPUHours != nil {
		parts = append(parts, "cpu="+format.Float(hours.CPU*time.Hour.Minutes(), 0))
	}
	if budget.GPUHours != nil {
		parts = append(parts, "gres/gpu="+format.Float(hours.GPU*time.Hour.Minutes(), 0))
	}
	return strings.Join(parts, ",")
}
