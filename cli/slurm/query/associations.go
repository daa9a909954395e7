package query

// This file lays the cluster's accounts and users out as Slurm's tree of associations, for sshare, sprio and sacctmgr.

import (
	"cmp"
	"context"
	"maps"
	"math"
	"os/user"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/users"
	"skerry/sched"
)

// Association is an account, or one user in it. The whole cluster is the account job.RootAccount, which also has the
// users who are in no other.
type Association struct {
	// Account is empty for a user of a cluster that declares no accounts.
	Account string
	// Declared is nil for the root account.
	Declared *sched.Account
	// User is empty for a whole account. UID is known only if the user is the caller, or has had a job.
	User string
	UID  *uint32

	Shares int
	Usage  float64
	// OfShares and OfUsage are its parts of those of its siblings, and OfAllUsage is its part of everyone's.
	OfShares, OfUsage, OfAllUsage float64
	// FairShare is a user's factor, from 0 to 1. Higher is better.
	FairShare float64

	parent *Association
}

// Depth counts the associations above it.
func (a *Association) Depth() int {
	if a.parent == nil {
		return 0
	}
	return 1 + a.parent.Depth()
}

// LevelFairShare is over 1 for one that has had less than its share among its siblings.
func (a *Association) LevelFairShare() float64 { return a.OfShares / a.OfUsage }

// Associations returns the tree, with each account before its users. Those are the ones that the file or the system's
// groups name, those with recent usage, the caller, and any others that are given.
func Associations(inv *command.Invocation, otherUsers []string) ([]*Association, *api.ClusterView, error) {
	standings, err := api.Shares.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return nil, nil, ContactError(err)
	}
	cluster, err := Cluster(inv)
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(standings, func(s sched.Standing) bool { return s.UID == inv.UID }) {
		standings = append(standings, sched.Standing{User: callerName(inv), UID: inv.UID})
	}
	accounts := cluster.Settings.Policy.Accounts
	return newTree(accounts, groupMembers(inv.Ctx, accounts), standings, otherUsers), &cluster, nil
}

func callerName(inv *command.Invocation) string {
	uid := format.Int(inv.UID)
	if caller, err := user.LookupId(uid); err == nil {
		return caller.Username
	}
	return cmp.Or(inv.Getenv("USER"), uid)
}

// groupMembers lists the members of the accounts' groups, as far as this machine can tell in a short time.
func groupMembers(ctx context.Context, accounts []sched.Account) map[string][]string {
	const timeout = 5 * time.Second
	var groups []string
	for i := range accounts {
		groups = append(groups, accounts[i].Groups...)
	}
	if len(groups) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	entries, _ := users.Getent(ctx, string(users.Group), groups...) // The other ways to know of a member remain.
	members := map[string][]string{}
	for entry := range strings.Lines(entries) {
		const membersField = 3
		if fields := strings.Split(strings.TrimSpace(entry), ":"); len(fields) > membersField {
			members[fields[0]] = strings.FieldsFunc(fields[membersField], func(r rune) bool { return r == ',' })
		}
	}
	return members
}

// tree is the associations while they are being gathered.
type tree struct {
	root *Association
	// accounts has the root under the empty name.
	accounts map[string]*Association
	members  map[[2]string]*Association // These are by account and user.
	isKnown  map[string]bool            // It marks the users who have any association.
}

func newTree(
	accounts []sched.Account, groups map[string][]string, standings []sched.Standing, otherUsers []string,
) []*Association {
	root := &Association{Account: job.RootAccount, Shares: 1}
	t := tree{
		root:     root,
		accounts: map[string]*Association{"": root},
		members:  map[[2]string]*Association{},
		isKnown:  map[string]bool{},
	}
	all := []*Association{root}
	for i := range accounts {
		declared := &accounts[i]
		account := &Association{Account: declared.Name, Declared: declared, Shares: declared.Shares, parent: root}
		t.accounts[declared.Name] = account
		all = append(all, account)
		names := slices.Clone(declared.Users)
		for _, group := range declared.Groups {
			names = append(names, groups[group]...)
		}
		for _, name := range names {
			t.member(declared.Name, name)
		}
	}
	t.addStandings(standings)
	for _, name := range otherUsers {
		if !t.isKnown[name] {
			t.member("", name)
		}
	}
	for _, member := range t.members {
		all = append(all, member)
	}
	slices.SortFunc(all, inOrderOfTree)
	setFractions(all)
	if len(accounts) == 0 {
		setClassicFactors(all[1:])
	} else {
		setFairTreeFactors(all)
	}
	return all
}

// member finds or adds a user in an account.
func (t *tree) member(account, name string) *Association {
	key := [2]string{account, name}
	if t.members[key] == nil {
		parent := cmp.Or(t.accounts[account], t.root)
		t.members[key] = &Association{
			Account:  parent.Account,
			Declared: parent.Declared,
			User:     name,
			Shares:   1,
			parent:   parent,
		}
		t.isKnown[name] = true
	}
	return t.members[key]
}

// addStandings leaves out what members used before they had an account, since that no longer bears on their jobs.
func (t *tree) addStandings(standings []sched.Standing) {
	isInAccount := maps.Clone(t.isKnown)
	for _, s := range standings {
		isInAccount[s.User] = isInAccount[s.User] || s.Account != ""
	}
	uids := map[string]*uint32{}
	for _, s := range standings {
		uids[s.User] = &s.UID
		if s.Account != "" || !isInAccount[s.User] {
			for a := t.member(s.Account, s.User); a != nil; a = a.parent {
				a.Usage += s.Usage
			}
		}
	}
	for _, member := range t.members {
		member.UID = uids[member.User]
	}
}

func inOrderOfTree(a, b *Association) int {
	declaredName := func(a *Association) string {
		if a.Declared == nil {
			return ""
		}
		return a.Account
	}
	return cmp.Or(cmp.Compare(declaredName(a), declaredName(b)), cmp.Compare(a.User, b.User))
}

func setFractions(all []*Association) {
	sharesBelow := map[*Association]int{}
	for _, a := range all {
		sharesBelow[a.parent] += a.Shares
	}
	root := all[0]
	for _, a := range all {
		a.OfShares = float64(a.Shares) / float64(sharesBelow[a.parent])
		if a.Usage > 0 {
			a.OfUsage = a.Usage / cmp.Or(a.parent, root).Usage
			a.OfAllUsage = a.Usage / root.Usage
		}
	}
}

// setClassicFactors is for users who may name any account. A factor is 1 with no usage, and a half with exactly
// one's share of it.
func setClassicFactors(users []*Association) {
	for _, u := range users {
		u.Account = ""
		u.FairShare = math.Exp2(-u.OfUsage / u.OfShares)
	}
}

// setFairTreeFactors ranks the users as Slurm's Fair Tree does: by their accounts' level fair share, and then by
// their own. A factor is the part of all users who do not rank higher.
func setFairTreeFactors(all []*Association) {
	topLevel := func(u *Association) float64 {
		if u.Declared == nil {
			return u.LevelFairShare()
		}
		return u.parent.LevelFairShare()
	}
	bestFirst := func(a, b *Association) int {
		return cmp.Or(cmp.Compare(topLevel(b), topLevel(a)), cmp.Compare(b.LevelFairShare(), a.LevelFairShare()))
	}
	ranked := slices.DeleteFunc(slices.Clone(all), func(a *Association) bool { return a.User == "" })
	slices.SortStableFunc(ranked, bestFirst)
	for _, u := range ranked {
		higher, _ := slices.BinarySearchFunc(ranked, u, bestFirst)
		u.FairShare = float64(len(ranked)-higher) / float64(len(ranked))
	}
}
