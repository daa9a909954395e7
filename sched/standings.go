package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Standing is one user's recent usage in one account, or in none, for sshare and sprio.
type Standing struct {
	User    string `json:"user"`
	UID     uint32 `json:"uid"`
	Account string `json:"account,omitzero"`
	// Usage is decayed CPU-seconds, with each job charged for its largest fraction of any resource.
	Usage float64 `json:"usage"`
	// Fraction is this part of everyone's usage.
	Fraction float64 `json:"fraction"`
}

// Standings lists everyone with usage or jobs, by their names and then by their accounts'.
func Standings(now time.Time, s Snapshot) []Standing {
	c := s.Cluster
	byMember := map[memberKey]Standing{}
	total := 0.0
	add := func(uid uint32, name string, account *Account, usage float64) {
		key := memberKey{uid: uid, account: account}
		byMember[key] = Standing{User: name, UID: uid, Account: account.name(), Usage: byMember[key].Usage + usage}
		total += usage
	}
	for _, user := range s.Ledger.Users {
		const rounding = 1e-6 // Less than this is only what subtracting the accounts' parts has left.
		if rest := user.in("", now); len(user.ByAccount) == 0 || rest > rounding*user.Usage.at(now) {
			add(user.UID, user.User, nil, rest)
		}
		for _, part := range user.ByAccount {
			add(user.UID, user.User, c.accounts.byName[part.Account], part.Usage.at(now))
		}
	}
	for _, j := range s.Running {
		if isUncharged(j) {
			held := j.Allocation.Total()
			add(j.User.UID, j.User.Name, c.accounts.byName[j.Request.Account], c.weight(&held)*accrued(j.Elapsed(now)))
		}
	}
	for _, j := range s.Pending {
		add(j.User.UID, j.User.Name, c.accountOf(j), 0)
	}
	standings := slices.SortedFunc(maps.Values(byMember), func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.UID, b.UID), cmp.Compare(a.Account, b.Account))
	})
	if total > 0 {
		for i := range standings {
			standings[i].Fraction = standings[i].Usage / total
		}
	}
	return standings
}
