package accounting

import (
	"slices"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/sched"
)

// Sshare returns the command that lists the recent usage on which fair share is based.
func Sshare() command.Command {
	return command.Command{
		Name:    "sshare",
		Summary: "list each user's recent usage",
		Details: sshareDetails,
		Options: func() option.Table { return new(sshareOptions).table() },
		Run:     runSshare,
	}
}

func sshareDetails() string {
	return command.HelpFields("Fields", sshareFields()) +
		"Every user has one share. RawUsage is in CPU-seconds, and fades with time.\n"
}

// sshareOptions is all that sshare's options can say.
type sshareOptions struct {
	clusters   []string
	users      []string
	allUsers   bool
	usersOnly  bool
	long       bool
	columns    string
	style      tableStyle
	helpFormat bool
}

func (o *sshareOptions) table() option.Table {
	own := option.Table{
		option.Flag("-a --all", &o.allUsers, "List every user who has recent usage, not just you."),
		option.Append("-u --users=NAMES", &o.users, parse.List, "List these users."),
		option.Flag("-U --Users", &o.usersOnly, "Leave out the line of the whole cluster."),
		option.Flag("-l --long", &o.long, "Print more columns."),
		option.Text("-o --format=FIELDS", &o.columns, "Columns, each NAME[%[-]WIDTH]."),
		option.Flag("-e --helpformat", &o.helpFormat, "List the fields."),
		option.Ignore("-A --accounts=NAMES", "Shares belong to users, whatever accounts they name."),
		option.Ignore("-m --partition", "Shares cover the whole cluster."),
	}
	return slices.Concat(command.QueryOptions("-h --help", &o.clusters), o.style.options(), own)
}

func runSshare(inv *command.Invocation) error {
	var o sshareOptions
	if err := inv.ReadOptionsWithoutOperands(o.table()); err != nil {
		return err
	}
	if o.helpFormat {
		return inv.Print(sshareFields().HelpFormat())
	}
	if len(o.clusters) == 0 {
		o.clusters = []string{"all"} // This makes the check return the cluster's name, which a column needs.
	}
	cluster, err := query.CheckClusters(inv, o.clusters)
	if err != nil {
		return err
	}
	standings, err := query.Standings(inv)
	if err != nil {
		const statusOfNoAnswer = 255
		return query.NoAnswer(inv, err, "Couldn't get shares from controller", statusOfNoAnswer)
	}
	rows := o.rows(cluster, standings, inv.UID)
	return printNonBlankRows(inv, sshareFields(), o.chosenColumns(), o.style, rows)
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

// shareRow is a line of sshare: one user or, if User is empty, the whole cluster.
type shareRow struct {
	sched.Standing
	cluster   string
	userCount int // The cluster is shared equally among this many users.
}

// rows makes the line of the whole cluster, and then those of the users who were asked for.
func (o *sshareOptions) rows(cluster string, standings []sched.Standing, callerUID uint32) []shareRow {
	wholeCluster := shareRow{cluster: cluster}
	var userRows []shareRow
	for _, standing := range standings {
		wholeCluster.Usage += standing.Usage
		wholeCluster.Fraction += standing.Fraction
		isDefaultUser := len(o.users) == 0 && standing.UID == callerUID
		if o.allUsers || isDefaultUser || slices.Contains(o.users, standing.User) {
			userRows = append(userRows, shareRow{Standing: standing, cluster: cluster, userCount: len(standings)})
		}
	}
	if o.usersOnly {
		return userRows
	}
	return append([]shareRow{wholeCluster}, userRows...)
}

// sshareFields is all that sshare can print.
func sshareFields() column.Fields[shareRow] {
	fraction := func(value float64) string { return format.Float(value, 6) }
	account := func(r shareRow) string {
		if r.User != "" { // A user belongs to no account, and may name any.
			return ""
		}
		return rootAccount
	}
	levelFairShare := func(r shareRow) string {
		if r.Fraction == 0 {
			return "inf"
		}
		return fraction(r.normalizedShare() / r.Fraction)
	}
	fixed := fixedField[shareRow]
	return column.Fields[shareRow]{
		field("Account", -20, account),
		field("Cluster", 10, func(r shareRow) string { return r.cluster }),
		field("RawUsage", 11, func(r shareRow) string { return format.Float(r.Usage, 0) }),
		field("EffectvUsage", 13, func(r shareRow) string { return fraction(r.Fraction) }),
		userOnlyField("User", 10, func(r shareRow) string { return r.User }),
		userOnlyField("RawShares", 10, func(shareRow) string { return "1" }),
		userOnlyField("NormShares", 11, func(r shareRow) string { return fraction(r.normalizedShare()) }),
		userOnlyField("NormUsage", 11, func(r shareRow) string { return fraction(r.Fraction) }),
		userOnlyField("FairShare", 10,
			func(r shareRow) string { return fraction(query.FairShareFactor(r.Standing, r.userCount)) }),
		userOnlyField("LevelFS", 10, levelFairShare),
		fixed("ID", 6, ""),
		fixed("Partition", 12, ""),
		fixed("GrpTRESMins", 30, ""),
		fixed("GrpTRESRaw", 30, ""),
		fixed("TRESRunMins", 30, ""),
	}
}

// normalizedShare is the fraction of the cluster that is a user's due.
func (r shareRow) normalizedShare() float64 { return 1 / float64(r.userCount) }

// userOnlyField makes a field that is empty on the line of the whole cluster.
func userOnlyField(name string, width int, text func(shareRow) string) column.Field[shareRow] {
	return field(name, width, func(r shareRow) string {
		if r.User == "" {
			return ""
		}
		return text(r)
	})
}
