package sched

// This file says which account a job belongs to. shareholder.go divides the cluster among the accounts, quota.go holds
// each to its limits, and budget.go to its budget.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"skerry/job"
)

// Account is some users who have shares, limits and a budget together.
type Account struct {
	Name string `json:"name"`
	// Its members are the Users, and everyone in one of the Unix Groups.
	Users  []string `json:"users,omitzero"`
	Groups []string `json:"groups,omitzero"`
	Shares int      `json:"shares"`
	// Limits bound all of its jobs together.
	Limits Limits  `json:"limits,omitzero"`
	Budget *Budget `json:"budget,omitzero"`
}

// accountIndex finds accounts without going through their members, since a pass asks once for each job.
type accountIndex struct {
	all    []Account
	byName map[string]*Account
	// These give the indexes in all of the accounts that name a user or a group, in rising order.
	byUser, byGroup map[string][]int
}

func newAccountIndex(accounts []Account) accountIndex {
	index := accountIndex{
		all:     accounts,
		byName:  map[string]*Account{},
		byUser:  map[string][]int{},
		byGroup: map[string][]int{},
	}
	for i := range accounts {
		account := &accounts[i]
		index.byName[account.Name] = account
		for _, user := range account.Users {
			index.byUser[user] = append(index.byUser[user], i)
		}
		for _, group := range account.Groups {
			index.byGroup[group] = append(index.byGroup[group], i)
		}
	}
	return index
}

// of lists the indexes of a user's accounts, in the order of the file. The caller must not change the list.
func (x *accountIndex) of(u *job.User) []int {
	indexes := x.byUser[u.Name]
	if len(x.byGroup) == 0 {
		return indexes
	}
	for _, group := range u.GroupNames {
		switch more := x.byGroup[group]; {
		case len(indexes) == 0:
			indexes = more
		case len(more) > 0:
			indexes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(indexes, more))))
		}
	}
	return indexes
}

// choose returns the named account if the user may charge it, or else the user's first, or else nil.
// Root may charge any.
func (x *accountIndex) choose(u *job.User, name string) *Account {
	if len(x.all) == 0 {
		return nil
	}
	own := x.of(u)
	named := x.byName[name]
	isNamed := func(i int) bool { return &x.all[i] == named }
	switch {
	case named != nil && (u.UID == 0 || slices.ContainsFunc(own, isNamed)):
		return named
	case len(own) > 0:
		return &x.all[own[0]]
	}
	return nil
}

// accountOf is the account that a waiting job would start in, or nil. That differs from the one in its request only if
// the accounts have changed since it was submitted.
func (c *Cluster) accountOf(j *job.Job) *Account {
	return c.accounts.choose(&j.User, j.Request.Account)
}

// accountAtStart is what a job's request must say once it starts. It is nil if the request says that already.
func (c *Cluster) accountAtStart(j *job.Job) *string {
	named := j.Request.Account
	switch account := c.accountOf(j); {
	case account != nil && account.Name != named:
		return new(account.Name)
	case account == nil && c.accounts.byName[named] != nil:
		return new("") // Its owner has left that account, and is in no other.
	}
	return nil
}

// name is empty for a nil account.
func (a *Account) name() string {
	if a == nil {
		return ""
	}
	return a.Name
}

// ChooseAccount returns the account for a user's new job, given the value of --account, which may be empty.
// While the cluster declares no accounts, that is a free label.
func (c *Cluster) ChooseAccount(u *job.User, given string) (string, error) {
	if len(c.accounts.all) == 0 {
		return given, nil
	}
	name := strings.ToLower(given) // Accounts' names are in lower case, and match in any, as in Slurm.
	chosen := c.accounts.choose(u, name).name()
	if name == "" || name == cmp.Or(chosen, job.RootAccount) {
		return chosen, nil
	}
	own := c.AccountsOf(u)
	remedy := fmt.Sprintf("%s is in no account, so leave --account out", u.Name)
	if len(own) > 0 {
		remedy = fmt.Sprintf("--account can be %s", firstFewText(own, "or"))
	}
	// These are Slurm's words, which tools look for.
	const invalid = "Invalid account or account/partition combination specified"
	if c.accounts.byName[name] != nil {
		return "", fmt.Errorf("%s: %s is not a member of %s; %s", invalid, u.Name, name, remedy)
	}
	return "", fmt.Errorf("%s: %w; %s", invalid, c.policy.CheckAccount(name), remedy)
}

// AccountsOf names a user's accounts. The first is the default.
func (c *Cluster) AccountsOf(u *job.User) (names []string) {
	for _, i := range c.accounts.of(u) {
		names = append(names, c.accounts.all[i].Name)
	}
	return names
}

// CheckAccount refuses a name that is not that of an account, and says which is nearest.
func (p *Policy) CheckAccount(name string) error {
	if slices.ContainsFunc(p.Accounts, func(a Account) bool { return a.Name == name }) {
		return nil
	}
	if len(p.Accounts) == 0 {
		return fmt.Errorf("there is no account %.40q, as the config file declares none", name)
	}
	const maxCompared = 64 // The cost of a comparison grows with the length of the name.
	distance := func(a Account) int { return levenshtein.ComputeDistance(name[:min(len(name), maxCompared)], a.Name) }
	nearest := slices.MinFunc(p.Accounts, func(a, b Account) int { return cmp.Compare(distance(a), distance(b)) })
	return fmt.Errorf("there is no account %.40q, and the nearest is %s", name, nearest.Name)
}
