package slurm

import (
	"cmp"
	"math"
	"slices"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/sched"
)

type shareQuery struct {
	clusters, users                  []string
	format                           string
	style                            reportStyle
	all, usersOnly, long, listFields bool
}

func sshareOptions() option.Table[shareQuery] {
	type q = shareQuery
	return slices.Concat(queryOptions("-h --help", func(q *q) *[]string { return &q.clusters }), styleOptions(func(q *q) *reportStyle { return &q.style }), option.Table[q]{
		option.Flag("-a --all", "List every user who has recent usage, not just you.", func(q *q) *bool { return &q.all }),
		listOption("-u --users=NAMES", "List these users.", func(q *q) *[]string { return &q.users }),
		option.Flag("-U --Users", "Leave out the line of the whole cluster.", func(q *q) *bool { return &q.usersOnly }),
		option.Flag("-l --long", "Print more columns.", func(q *q) *bool { return &q.long }),
		option.Text("-o --format=FIELDS", "Columns, each NAME[%[-]WIDTH].", func(q *q) *string { return &q.format }),
		option.Flag("-e --helpformat", "List the fields.", func(q *q) *bool { return &q.listFields }),
		option.Ignore[q]("-A --accounts=NAMES", "Shares belong to users, whatever accounts they name."),
		option.Ignore[q]("-m --partition", "Shares cover the whole cluster."),
	})
}

func sshareDetails() string {
	return listFields("Fields", shareFields()) + "Every user has one share. RawUsage is in CPU-seconds, and fades with time.\n"
}

// shareRow is a user, or with no User the whole cluster.
type shareRow struct {
	sched.Standing
	cluster string
	users   int
}

// fairShare is Slurm's classic factor: 1 with no usage, and a half with exactly one's share of it.
func (r shareRow) fairShare() float64 { return math.Exp2(-r.Fraction * float64(r.users)) }

func shareFields() column.Fields[shareRow] {
	ofUser := func(name string, width int, text func(shareRow) string) column.Field[shareRow] {
		return column.Field[shareRow]{Name: name, Width: width, Text: func(r shareRow) string {
			if r.User == "" {
				return ""
			}
			return text(r)
		}}
	}
	used := func(r shareRow) string { return fraction(r.Fraction, 6) }
	return append(column.Fields[shareRow]{
		{Name: "Account", Width: -20, Text: func(r shareRow) string {
			if r.User == "" {
				return "root"
			}
			return ""
		}},
		{Name: "Cluster", Width: 10, Text: func(r shareRow) string { return r.cluster }},
		{Name: "RawUsage", Width: 11, Text: func(r shareRow) string { return fraction(r.Usage, 0) }},
		{Name: "EffectvUsage", Width: 13, Text: used},
		ofUser("User", 10, func(r shareRow) string { return r.User }),
		ofUser("RawShares", 10, func(shareRow) string { return "1" }),
		ofUser("NormShares", 11, func(r shareRow) string { return fraction(1/float64(r.users), 6) }),
		ofUser("NormUsage", 11, used),
		ofUser("FairShare", 10, func(r shareRow) string { return fraction(r.fairShare(), 6) }),
		ofUser("LevelFS", 10, func(r shareRow) string {
			if r.Fraction == 0 {
				return "inf"
			}
			return fraction(1/float64(r.users)/r.Fraction, 6)
		}),
	}, blankFields[shareRow]("ID:6 Partition:12 GrpTRESMins:30 GrpTRESRaw:30 TRESRunMins:30")...)
}

func sshare(c *call) error {
	var q shareQuery
	operands, err := readOptions(c, sshareOptions(), &q)
	err = cmp.Or(err, noOperands(operands))
	if err != nil {
		return err
	}
	if q.listFields {
		_, err := c.out.WriteString(shareFields().Catalogue())
		return err
	}
	if len(q.clusters) == 0 {
		q.clusters = []string{"all"} // The name is needed either way.
	}
	cluster, errCluster := c.checkClusters(q.clusters)
	all, err := c.standings()
	err = cmp.Or(errCluster, err)
	if err != nil {
		return err
	}
	rows := []shareRow{{cluster: cluster}}
	for _, s := range all {
		rows[0].Usage, rows[0].Fraction = rows[0].Usage+s.Usage, rows[0].Fraction+s.Fraction
		if q.all || slices.Contains(q.users, s.User) || len(q.users) == 0 && s.UID == c.uid {
			rows = append(rows, shareRow{s, cluster, len(all)})
		}
	}
	if q.usersOnly {
		rows = rows[1:]
	}
	format := "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
	if q.long {
		format = "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS,GrpTRESMins,TRESRunMins"
	}
	return printFilled(c, shareFields(), cmp.Or(q.format, format), q.style, rows)
}
