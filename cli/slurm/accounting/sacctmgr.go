package accounting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
)

// Sacctmgr returns the command that shows the cluster's settings as if they were in Slurm's accounting database.
// It exists for the clients that ask which accounts and limits a user has.
func Sacctmgr() command.Command {
	return command.Command{
		Name:     "sacctmgr",
		Summary:  "list accounts, users and limits as Slurm's accounting does",
		Operands: "show ENTITY [NAME] [format=FIELDS]",
		Details:  sacctmgrDetails,
		Options:  func() option.Table { return new(sacctmgrOptions).table() },
		Run:      runSacctmgr,
	}
}

func sacctmgrDetails() string {
	return `The entities are user, association, qos, cluster, account and tres. Nothing can be changed here, since
accounts and limits are set in the config file. A budget shows as GrpTRESMins. Any QOS is accepted as a label,
and the one that is listed, normal, shows the general limits.
`
}

// sacctmgrOptions is all that sacctmgr's options, and the words after its entity, can say.
type sacctmgrOptions struct {
	style            tableStyle
	withAssociations bool
	columns          string
	asTree           bool
	// Only what has one of these names is listed. An empty list picks all. What names stands for depends on the entity.
	names, users, accounts []string
}

func (o *sacctmgrOptions) table() option.Table {
	own := option.Table{
		option.Flag("-s --associations", &o.withAssociations,
			"Add the associations to a list of users or accounts, as the word withassoc does."),
		option.Ignore("-i --immediate", "Nothing can be changed."),
		option.Ignore("-r --readonly", "Nothing can be changed."),
		option.Ignore("-Q --quiet", "There is nothing less to print."),
		option.Ignore("-v --verbose", "There is nothing more to print."),
		option.Refuse("--json[=PARSER]", "use --parsable2"),
		option.Refuse("--yaml[=PARSER]", "use --parsable2"),
	}
	return slices.Concat(command.HelpOptions("-h --help"), o.style.options(), own)
}

// readCondition reads one of the words after the entity, such as "format=user", "withassoc" or a name.
func (o *sacctmgrOptions) readCondition(word string) {
	key, value, hasValue := strings.Cut(word, "=")
	key = strings.ToLower(key)
	wordsWithoutEffect := []string{"where", "withcoord", "withdeleted", "wopl", "woplimits"}
	switch {
	case hasValue && option.IsKeyword(key, "format", 1):
		o.columns += value + ","
	case hasValue && option.IsKeyword(key, "names", 1):
		o.names = append(o.names, parse.SplitList(value)...)
	case hasValue && option.IsKeyword(key, "users", 1):
		o.users = append(o.users, parse.SplitList(value)...)
	case hasValue && (option.IsKeyword(key, "accounts", 1) || key == "acct"):
		o.accounts = append(o.accounts, parse.SplitList(strings.ToLower(value))...)
	case hasValue: // Other conditions always hold: there is one cluster, and any QOS will do.
	case key == "tree":
		o.asTree = true
	case strings.HasPrefix(key, "withassoc"):
		o.withAssociations = true
	case !slices.Contains(wordsWithoutEffect, key):
		o.names = append(o.names, parse.SplitList(word)...)
	}
}

func runSacctmgr(inv *command.Invocation) error {
	var o sacctmgrOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	if len(operands) < 2 || !isShowOrList(operands[0]) {
		return errors.New("only show and list are supported, as in: sacctmgr show qos. " +
			"Users need no registering, and accounts and limits are set in the config file")
	}
	for _, word := range operands[2:] {
		o.readCondition(word)
	}
	listed, err := findEntity(operands[1], o.withAssociations)
	if err != nil {
		return err
	}
	cluster, err := query.Cluster(inv)
	if err != nil {
		return err
	}
	rows, err := listed.rows(entityLister{inv: inv, cluster: &cluster, sacctmgrOptions: &o})
	if err != nil {
		return err
	}
	return printNonBlankRows(inv, sacctmgrFields(o.asTree), cmp.Or(o.columns, listed.defaultColumns), o.style, rows)
}

func isShowOrList(verb string) bool {
	return option.IsKeyword(verb, "show", 2) || option.IsKeyword(verb, "list", 1)
}

// entity is a kind of thing that sacctmgr can list.
type entity struct {
	defaultColumns string
	rows           func(entityLister) ([]entityRow, error)
}

// These are Slurm's default columns for each entity.
const (
	userColumns = "User,DefaultAccount,Admin"

	userWithAssociationsColumns = userColumns + ",Cluster,Account,Partition,Share,Priority," +
		"MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"
	associationColumns = "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall," +
		"GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins"
	accountColumns                 = "Account,Descr,Org"
	accountWithAssociationsColumns = accountColumns + ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes," +
		"GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins," +
		"QOS,DefaultQOS"
	clusterColumns = "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit," +
		"MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"
	qosColumns = "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,UsageFactor," +
		"GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall," +
		"MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxSubmitPA,MinTRES"
	tresColumns = "Type,Name%15,ID"
)

func findEntity(name string, withAssociations bool) (entity, error) {
	users := entity{userColumns, entityLister.listUsers}
	accounts := entity{accountColumns, entityLister.listAccounts}
	if withAssociations {
		users.defaultColumns = userWithAssociationsColumns
		accounts.defaultColumns = accountWithAssociationsColumns
	}
	found, known := option.FindKeyword(name,
		option.Word("users", 1, users),
		option.Word("associations", 2, entity{associationColumns, entityLister.listAssociations}),
		option.Word("accounts", 2, accounts),
		option.Word("clusters", 2, entity{clusterColumns, entityLister.clusters}),
		option.Word("qos", 1, entity{qosColumns, entityLister.qos}),
		option.Word("tres", 2, entity{tresColumns, entityLister.tres}),
	)
	if !known {
		const advice = "there are user, association, qos, cluster, account and tres"
		return entity{}, fmt.Errorf("listing %.40q is not supported; %s", name, advice)
	}
	return found, nil
}
